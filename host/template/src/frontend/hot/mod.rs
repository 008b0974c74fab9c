//! OpenStack Heat's HOT: its versions, its names, and the ways in which Python shows through.

mod intrinsics;

use sinter_model::Diagnostic;

use super::reader::Reader;
use crate::ir::{Implicit, Semantics};
use crate::syntax::{Node, Yaml};

pub(crate) const VERSION_KEY: &str = "heat_template_version";

/// A native template has these too.
pub(super) const PSEUDO_PARAMETERS: [(&str, Implicit); 3] = [
    ("OS::stack_name", Implicit::StackName),
    ("OS::stack_id", Implicit::StackId),
    ("OS::project_id", Implicit::Empty),
];

/// Heat's types, and the built-in ones behind them.
pub(super) const HEAT_TYPES: [(&str, &str); 7] = [
    ("OS::Heat::Value", "test::Value"),
    ("OS::Heat::None", "test::None"),
    ("OS::Heat::TestResource", "test::HeatResource"),
    ("OS::Heat::RandomString", "random::String"),
    ("OS::Heat::ResourceGroup", "stack::Group"),
    ("OS::Heat::ResourceChain", "stack::Chain"),
    ("OS::Heat::Stack", "stack::HeatStack"),
];

/// The date of a HOT version, as the digits `YYYYMMDD`.
pub(crate) type Version = u32;

pub(crate) const ICEHOUSE: Version = 20130523;
pub(crate) const JUNO: Version = 20141016;
pub(crate) const KILO: Version = 20150430;
pub(crate) const LIBERTY: Version = 20151015;
pub(crate) const MITAKA: Version = 20160408;
pub(crate) const NEWTON: Version = 20161014;
pub(crate) const OCATA: Version = 20170224;
pub(crate) const PIKE: Version = 20170901;
pub(crate) const QUEENS: Version = 20180302;
pub(crate) const ROCKY: Version = 20180831;
pub(crate) const WALLABY: Version = 20210416;

/// The values of `heat_template_version`.
pub(crate) const VERSIONS: [(&str, Version); 17] = [
    ("2013-05-23", ICEHOUSE),
    ("2014-10-16", JUNO),
    ("2015-04-30", KILO),
    ("2015-10-15", LIBERTY),
    ("2016-04-08", MITAKA),
    ("2016-10-14", NEWTON),
    ("newton", NEWTON),
    ("2017-02-24", OCATA),
    ("ocata", OCATA),
    ("2017-09-01", PIKE),
    ("pike", PIKE),
    ("2018-03-02", QUEENS),
    ("queens", QUEENS),
    ("2018-08-31", ROCKY),
    ("rocky", ROCKY),
    ("2021-04-16", WALLABY),
    ("wallaby", WALLABY),
];

/// How a version is written in a template.
pub(crate) fn spelling(version: Version) -> String {
    format!("{}-{:02}-{:02}", version / 10_000, version / 100 % 100, version % 100)
}

/// `None` if the template is not HOT.
pub(super) fn version(reader: &mut Reader, root: &Node) -> Option<Version> {
    let node = root.get(VERSION_KEY)?;
    let written = node.text().map_or("", |text| text);
    let known = VERSIONS.iter().find(|(name, _)| *name == written);
    if known.is_none() {
        reader.report(node.at, || {
            let names: Vec<_> = VERSIONS.iter().map(|(name, _)| *name).collect();
            Diagnostic::new(format!("unknown `{VERSION_KEY}` `{written}`"))
                .with_hint(format!("expected one of {}", names.join(", ")))
        });
    }
    Some(known.map_or(WALLABY, |(_, version)| *version))
}

pub(super) fn semantics(version: Version) -> Semantics {
    Semantics {
        yaml: Yaml::V1_1,
        python: true,
        coerces: true,
        lazy_outputs: true,
        condition_aliases: false,
        has_show: true,
        wildcards_first: true,
        joins_collections: version >= LIBERTY,
        repeats_maps: version >= NEWTON,
        repeats_in_step: version >= PIKE,
    }
}
