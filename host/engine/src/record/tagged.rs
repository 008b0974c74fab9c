//! Format 2: MessagePack, in which a struct is a map from its fields' tags to their values. An enum is such
//! a map too, whose entry 0 is the variant's tag.
//!
//! To add a field, give it a tag that its type has never used, and a type that can be absent: an option, a
//! number, a flag, a text or a collection. A field that is `None`, zero, false or empty is not written. So
//! an older release reads every row that does not use the new field. It refuses one that does, rather than
//! drop the field when it writes the row back.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use rmp::{Marker, decode, encode};
use sinter_model::RecentTexts;

use crate::record::error::RecordError;

/// A damaged count must not reserve more.
const RESERVED_ITEMS: usize = 1024;

pub type Read<T> = Result<T, RecordError>;

/// A type with a form in format 2.
pub trait Tagged: Sized {
    fn write(&self, out: &mut Writer);

    fn read(from: &mut Reader) -> Read<Self>;

    /// What a field is when it was not written. `None` if it must be.
    fn absent() -> Option<Self> {
        None
    }

    fn is_absent(&self) -> bool {
        false
    }
}

pub struct Writer(pub Vec<u8>);

/// A `Vec` takes any bytes, so no write fails.
impl Writer {
    pub fn nil(&mut self) {
        let _ = encode::write_nil(&mut self.0);
    }

    pub fn number(&mut self, number: u64) {
        let _ = encode::write_uint(&mut self.0, number);
    }

    pub fn text(&mut self, text: &str) {
        let _ = encode::write_str(&mut self.0, text);
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        let _ = encode::write_bin(&mut self.0, bytes);
    }

    pub fn map(&mut self, entries: usize) {
        let _ = encode::write_map_len(&mut self.0, entries as u32);
    }

    pub fn array(&mut self, items: usize) {
        let _ = encode::write_array_len(&mut self.0, items as u32);
    }

    pub fn list<'a, T: Tagged + 'a>(&mut self, items: impl ExactSizeIterator<Item = &'a T>) {
        self.array(items.len());
        items.for_each(|item| item.write(self));
    }

    pub fn field<T: Tagged>(&mut self, tag: u64, value: &T) {
        if !value.is_absent() {
            self.number(tag);
            value.write(self);
        }
    }
}

pub struct Reader<'a>(pub &'a [u8], pub &'a mut RecentTexts);

impl<'a> Reader<'a> {
    pub fn peek(&self) -> Read<Marker> {
        self.0.first().map(|byte| Marker::from_u8(*byte)).ok_or_else(cut_short)
    }

    pub fn nil(&mut self) -> Read<()> {
        decode::read_nil(&mut self.0).map_err(RecordError::damaged)
    }

    pub fn text(&mut self) -> Read<&'a str> {
        let length = decode::read_str_len(&mut self.0).map_err(RecordError::damaged)?;
        str::from_utf8(self.take(length)?).map_err(RecordError::damaged)
    }

    pub fn shared_text(&mut self) -> Read<Arc<str>> {
        self.text().map(|text| self.1.share(text))
    }

    pub fn bytes(&mut self) -> Read<&'a [u8]> {
        let length = decode::read_bin_len(&mut self.0).map_err(RecordError::damaged)?;
        self.take(length)
    }

    pub fn map(&mut self) -> Read<usize> {
        let entries = decode::read_map_len(&mut self.0).map_err(RecordError::damaged)?;
        self.plausible(entries)
    }

    pub fn array(&mut self) -> Read<usize> {
        let items = decode::read_array_len(&mut self.0).map_err(RecordError::damaged)?;
        self.plausible(items)
    }

    /// Gives an enum's variant, and how many fields follow.
    pub fn variant(&mut self) -> Read<(u32, usize)> {
        match (self.map()?.checked_sub(1), u32::read(self)?) {
            (Some(fields), 0) => Ok((u32::read(self)?, fields)),
            _ => Err(RecordError::damaged("an enum has no variant")),
        }
    }

    fn list<T: Tagged, C: FromIterator<T>>(&mut self) -> Read<C> {
        (0..self.array()?).map(|_| T::read(self)).collect()
    }

    /// With no spare room, as most lists are of one item.
    fn items<T: Tagged>(&mut self) -> Read<Vec<T>> {
        let count = self.array()?;
        let mut items = Vec::with_capacity(count.min(RESERVED_ITEMS));
        for _ in 0..count {
            items.push(T::read(self)?);
        }
        Ok(items)
    }

    fn plausible(&self, count: u32) -> Read<usize> {
        Some(count as usize).filter(|count| *count <= self.0.len()).ok_or_else(cut_short)
    }

    fn take(&mut self, length: u32) -> Read<&'a [u8]> {
        self.0.split_off(..length as usize).ok_or_else(cut_short)
    }
}

fn cut_short() -> RecordError {
    RecordError::damaged("it ends too soon")
}

pub fn present<T: Tagged>(found: Option<T>, name: &str) -> Read<T> {
    found.or_else(T::absent).ok_or_else(|| RecordError::Damaged(format!("it has no `{name}`")))
}

/// Gives a struct or an enum its tags. Every field must have one, or this does not compile. A struct with
/// `else VALUE` is not written when it has that value.
macro_rules! tagged {
    (struct $name:ident { $($tag:literal: $field:ident),* $(,)? } $(else $absent:expr)?) => {
        impl $crate::record::tagged::Tagged for $name {
            fn write(&self, out: &mut $crate::record::tagged::Writer) {
                let Self { $($field),* } = self;
                tagged!(@write out, None, $($tag: $field,)*);
            }

            fn read(from: &mut $crate::record::tagged::Reader) -> $crate::record::tagged::Read<Self> {
                let count = from.map()?;
                tagged!(@read from, count, $name, $($tag: $field,)*);
                Ok(Self { $($field),* })
            }

            $(fn absent() -> Option<Self> {
                Some($absent)
            }

            fn is_absent(&self) -> bool {
                *self == $absent
            })?
        }
    };
    (enum $name:ident { $(
        $number:literal: $variant:ident
        $(($($place:literal: $part:ident),*))?
        $({ $($tag:literal: $field:ident),* })?
    ),* $(,)? }) => {
        impl $crate::record::tagged::Tagged for $name {
            fn write(&self, out: &mut $crate::record::tagged::Writer) {
                match self {$(
                    Self::$variant $(($($part),*))? $({ $($field),* })? => {
                        tagged!(@write out, Some($number), $($($place: $part,)*)? $($($tag: $field,)*)?);
                    }
                )*}
            }

            fn read(from: &mut $crate::record::tagged::Reader) -> $crate::record::tagged::Read<Self> {
                match from.variant()? {
                    $(($number, count) => {
                        tagged!(@read from, count, $name, $($($place: $part,)*)? $($($tag: $field,)*)?);
                        Ok(Self::$variant $(($($part),*))? $({ $($field),* })?)
                    })*
                    (tag, _) => Err($crate::record::tagged::unknown(stringify!($name), tag)),
                }
            }
        }
    };
    (@write $out:ident, $variant:expr, $($tag:literal: $field:ident,)*) => {
        let variant: Option<u64> = $variant;
        $out.map(variant.iter().len() $(+ usize::from(!$crate::record::tagged::Tagged::is_absent($field)))*);
        if let Some(variant) = variant {
            $out.number(0);
            $out.number(variant);
        }
        $($out.field($tag, $field);)*
    };
    (@read $from:ident, $count:ident, $name:ident,) => {
        if $count > 0 {
            let tag = $crate::record::tagged::Tagged::read($from)?;
            return Err($crate::record::tagged::unknown(stringify!($name), tag));
        }
    };
    (@read $from:ident, $count:ident, $name:ident, $($tag:literal: $field:ident,)+) => {
        $(let mut $field = None;)+
        for _ in 0..$count {
            match <u32 as $crate::record::tagged::Tagged>::read($from)? {
                $($tag => $field = Some($crate::record::tagged::Tagged::read($from)?),)+
                tag => return Err($crate::record::tagged::unknown(stringify!($name), tag)),
            }
        }
        $(let $field = $crate::record::tagged::present($field, stringify!($field))?;)+
    };
}

/// Stores a newtype as what it wraps.
macro_rules! transparent {
    ($($name:ident),*) => {$(
        impl $crate::record::tagged::Tagged for $name {
            fn write(&self, out: &mut $crate::record::tagged::Writer) {
                $crate::record::tagged::Tagged::write(&self.0, out);
            }

            fn read(from: &mut $crate::record::tagged::Reader) -> $crate::record::tagged::Read<Self> {
                $crate::record::tagged::Tagged::read(from).map(Self)
            }
        }
    )*};
}

pub(crate) use {tagged, transparent};

pub fn unknown(of: &'static str, tag: u32) -> RecordError {
    RecordError::NewerPart { of, tag }
}

/// For types whose default is not written.
macro_rules! optional {
    ($(impl[$($generics:tt)*] $type:ty {
        |$value:ident, $out:ident| $write:expr, |$from:ident| $read:expr, $is_absent:expr
    })*) => {$(
        impl<$($generics)*> Tagged for $type {
            fn write(&self, $out: &mut Writer) {
                let $value = self;
                $write;
            }

            fn read($from: &mut Reader) -> Read<Self> {
                $read
            }

            fn absent() -> Option<Self> {
                Some(Self::default())
            }

            fn is_absent(&self) -> bool {
                let $value = self;
                $is_absent
            }
        }
    )*};
}

optional! {
    impl[] bool {
        |it, out| _ = encode::write_bool(&mut out.0, *it),
        |from| decode::read_bool(&mut from.0).map_err(RecordError::damaged),
        !*it
    }
    impl[] u32 {
        |it, out| out.number((*it).into()),
        |from| decode::read_int(&mut from.0).map_err(RecordError::damaged),
        *it == 0
    }
    impl[] u64 {
        |it, out| out.number(*it),
        |from| decode::read_int(&mut from.0).map_err(RecordError::damaged),
        *it == 0
    }
    impl[] String { |it, out| out.text(it), |from| from.text().map(Self::from), it.is_empty() }
    impl[] Arc<str> { |it, out| out.text(it), |from| from.shared_text(), it.is_empty() }
    impl[] Arc<[u8]> { |it, out| out.bytes(it), |from| from.bytes().map(Self::from), it.is_empty() }
    impl[T: Tagged] Vec<T> {
        |it, out| out.list(it.iter()),
        |from| from.items(),
        it.is_empty()
    }
    impl[T: Tagged] VecDeque<T> { |it, out| out.list(it.iter()), |from| from.list(), it.is_empty() }
    impl[T: Tagged + Ord] BTreeSet<T> { |it, out| out.list(it.iter()), |from| from.list(), it.is_empty() }
    impl[K: Tagged + Ord, V: Tagged] BTreeMap<K, V> {
        |it, out| {
            out.map(it.len());
            for (key, value) in it {
                key.write(out);
                value.write(out);
            }
        },
        |from| (0..from.map()?).map(|_| Ok((K::read(from)?, V::read(from)?))).collect(),
        it.is_empty()
    }
    // What is inside an option must never be written as nil itself.
    impl[T: Tagged] Option<T> {
        |it, out| match it {
            Some(value) => value.write(out),
            None => out.nil(),
        },
        |from| match from.peek()? {
            Marker::Null => from.nil().map(|()| None),
            _ => T::read(from).map(Some),
        },
        it.is_none()
    }
}

impl<T: Tagged> Tagged for Box<T> {
    fn write(&self, out: &mut Writer) {
        (**self).write(out);
    }

    fn read(from: &mut Reader) -> Read<Self> {
        T::read(from).map(Self::new)
    }
}

impl<const LENGTH: usize> Tagged for [u8; LENGTH] {
    fn write(&self, out: &mut Writer) {
        out.bytes(self);
    }

    fn read(from: &mut Reader) -> Read<Self> {
        from.bytes()?.try_into().map_err(RecordError::damaged)
    }
}

impl<A: Tagged, B: Tagged> Tagged for (A, B) {
    fn write(&self, out: &mut Writer) {
        out.array(2);
        self.0.write(out);
        self.1.write(out);
    }

    fn read(from: &mut Reader) -> Read<Self> {
        match from.array()? {
            2 => Ok((A::read(from)?, B::read(from)?)),
            _ => Err(RecordError::damaged("a pair has not two parts")),
        }
    }
}

/// A pair of whether it is `Ok`, and what it holds.
impl<T: Tagged, E: Tagged> Tagged for Result<T, E> {
    fn write(&self, out: &mut Writer) {
        out.array(2);
        self.is_ok().write(out);
        match self {
            Ok(value) => value.write(out),
            Err(error) => error.write(out),
        }
    }

    fn read(from: &mut Reader) -> Read<Self> {
        match (from.array()?, bool::read(from)?) {
            (2, true) => T::read(from).map(Ok),
            (2, false) => E::read(from).map(Err),
            _ => Err(RecordError::damaged("a result has not two parts")),
        }
    }
}

impl Tagged for Duration {
    fn write(&self, out: &mut Writer) {
        (self.as_secs(), self.subsec_nanos()).write(out);
    }

    fn read(from: &mut Reader) -> Read<Self> {
        let (seconds, nanos): (u64, u32) = Tagged::read(from)?;
        Ok(Self::from_secs(seconds).saturating_add(Self::from_nanos(nanos.into())))
    }
}
