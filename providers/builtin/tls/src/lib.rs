//! Private keys, certificate authorities and certificates. They exist only in the state.

mod authority;
mod certificate;
mod issue;
mod key;
mod renewal;

sinter_sdk::provider! { name: "tls", types: [key::PrivateKey, authority::Authority, certificate::Certificate] }
