//! Loads WebAssembly providers and calls them within their grants.
