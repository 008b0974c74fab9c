//! The functions of IP networks.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use num_bigint::BigInt;
use num_traits::{Signed, ToPrimitive};
use sinter_model::Value;

use super::{MANY, Row};
use crate::eval::call::{Call, Outcome};

pub(super) const ROWS: &[Row] = &[
    ("cidrhost", 2..=2, |call, args| {
        let (network, number) = (network(call, &args[0])?, call.whole(&args[1])?);
        let offset = if number.is_negative() { span(network, network.prefix_len()) + number } else { number };
        call.made(address(network, &offset).ok_or("the network has no host of that number")?.to_string())
    }),
    ("cidrnetmask", 1..=1, |call, args| match network(call, &args[0])? {
        IpNet::V4(network) => call.made(network.netmask().to_string()),
        IpNet::V6(_) => Err("only an IPv4 network has a netmask".into()),
    }),
    ("cidrsubnet", 3..=3, |call, args| {
        let network = network(call, &args[0])?;
        let length = extended(network, call.count(&args[1], "the number of new bits")?)?;
        let start = address(network, &(call.whole(&args[2])? * span(network, length)));
        call.made(format!("{}/{length}", start.ok_or("the new bits cannot hold the subnet's number")?))
    }),
    ("cidrsubnets", 1..=MANY, subnets),
    ("cidrcontains", 2..=2, |call, args| {
        let outer = network(call, &args[0])?;
        let inner =
            call.string(&args[1])?.parse::<IpAddr>().map(IpNet::from).or_else(|_| network(call, &args[1]))?;
        if outer.max_prefix_len() != inner.max_prefix_len() {
            return Err("one is IPv4 and the other IPv6".into());
        }
        Ok(Value::Bool(outer.contains(&inner)))
    }),
];

fn network(call: &Call, value: &Value) -> Outcome<IpNet> {
    let text = call.string(value)?;
    Ok(text.parse().map_err(|_| format!("{} is not a network such as `10.0.0.0/16`", call.quote(&text)))?)
}

/// How many addresses a prefix of this length has.
fn span(network: IpNet, length: u8) -> BigInt {
    BigInt::from(1) << (network.max_prefix_len() - length)
}

fn extended(network: IpNet, bits: usize) -> Outcome<u8> {
    let length = u8::try_from(bits).ok().and_then(|bits| bits.checked_add(network.prefix_len()));
    Ok(length
        .filter(|it| *it <= network.max_prefix_len())
        .ok_or("the address has no room for that many new bits")?)
}

/// `None` if it is outside the network.
fn address(network: IpNet, offset: &BigInt) -> Option<IpAddr> {
    let address = match network.network() {
        IpAddr::V4(first) => Ipv4Addr::from_bits(first.to_bits().checked_add(offset.to_u32()?)?).into(),
        IpAddr::V6(first) => Ipv6Addr::from_bits(first.to_bits().checked_add(offset.to_u128()?)?).into(),
    };
    Some(address).filter(|address: &IpAddr| network.contains(address))
}

/// Each subnet starts at the first free multiple of its size.
fn subnets(call: &Call, args: &[Value]) -> Outcome {
    let (network, mut free) = (network(call, &args[0])?, BigInt::ZERO);
    call.collect(args[1..].iter().map(|bits| {
        let bits = Some(call.count(bits, "the number of new bits")?).filter(|bits| *bits > 0);
        let length = extended(network, bits.ok_or("a subnet needs at least one new bit")?)?;
        let size = span(network, length);
        let offset = (&free + &size - 1) / &size * &size;
        free = &offset + size;
        call.made(format!(
            "{}/{length}",
            address(network, &offset).ok_or("the network has no room for all the subnets")?
        ))
    }))
}
