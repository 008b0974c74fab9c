//! The native form of a template, and the versions of HOT.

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    Native,
    Hot(Version),
}

impl Dialect {
    pub fn is_hot(self) -> bool {
        self != Self::Native
    }

    /// Whether what came with this version of HOT is there. The native form has it all.
    pub fn since(self, version: Version) -> bool {
        match self {
            Self::Native => true,
            Self::Hot(own) => own >= version,
        }
    }
}

/// How a version is written in a template.
pub(crate) fn spelling(version: Version) -> String {
    format!("{}-{:02}-{:02}", version / 10_000, version / 100 % 100, version % 100)
}
