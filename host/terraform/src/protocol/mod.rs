//! The part of Terraform's plugin protocols 5 and 6 that sinter speaks.
//!
//! The two number their fields alike, but for those of a schema's attributes. A message that sinter only passes on,
//! or reads later, is declared as bytes, which look the same on the wire.

mod messages;
pub mod schema;

pub use messages::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rpc {
    Schema,
    ValidateConfig,
    Configure,
    ValidateResource,
    ValidateLookUp,
    Upgrade,
    Read,
    Plan,
    Apply,
    Import,
    LookUp,
}

impl Rpc {
    pub fn path(self, protocol: u8) -> String {
        let name = match (self, protocol) {
            (Self::Schema, 5) => "GetSchema",
            (Self::Schema, _) => "GetProviderSchema",
            (Self::ValidateConfig, 5) => "PrepareProviderConfig",
            (Self::ValidateConfig, _) => "ValidateProviderConfig",
            (Self::Configure, 5) => "Configure",
            (Self::Configure, _) => "ConfigureProvider",
            (Self::ValidateResource, 5) => "ValidateResourceTypeConfig",
            (Self::ValidateResource, _) => "ValidateResourceConfig",
            (Self::ValidateLookUp, 5) => "ValidateDataSourceConfig",
            (Self::ValidateLookUp, _) => "ValidateDataResourceConfig",
            (Self::Upgrade, _) => "UpgradeResourceState",
            (Self::Read, _) => "ReadResource",
            (Self::Plan, _) => "PlanResourceChange",
            (Self::Apply, _) => "ApplyResourceChange",
            (Self::Import, _) => "ImportResourceState",
            (Self::LookUp, _) => "ReadDataSource",
        };
        format!("/tfplugin{protocol}.Provider/{name}")
    }
}
