//! Private keys, certificate authorities and certificates. They exist only in the state.

mod authority;
mod certificate;
mod issue;
mod key;
mod renewal;

use sinter_heap as _;

sinter_sdk::provider! { name: "tls", types: [key::PrivateKey, authority::Authority, certificate::Certificate] }
