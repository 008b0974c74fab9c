//! Generates bindings and makes components, so that an author needs neither wit-bindgen nor wasm-tools.

use std::fmt::Display;
use std::path::Path;

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wit_bindgen_core::wit_parser::{Resolve, WorldId};
use wit_bindgen_core::{Files, WorldGenerator};
use wit_component::{ComponentEncoder, StringEncoding};

use super::files;
use crate::error::Error;

/// The C SDK's world. In the Go projects that release 0.1.0 made, it is Go's too.
const SHARED: &str = "compiled";

/// The world that the Go or the C SDK implements.
pub struct World {
    resolve: Resolve,
    id: WorldId,
}

impl World {
    pub fn load(sdk: &Path, name: &str) -> Result<Self, Error> {
        let mut resolve = Resolve::default();
        let (package, _) = resolve.push_dir(sdk.join("wit")).map_err(cannot("read the WIT"))?;
        let name = if resolve.packages[package].worlds.contains_key(name) { name } else { SHARED };
        let id = resolve.select_world(&[package], Some(name)).map_err(cannot("read the WIT"))?;
        Ok(Self { resolve, id })
    }

    pub fn write_c_bindings(&self, folder: &Path) -> Result<(), Error> {
        let options = wit_bindgen_c::Opts { no_object_file: true, ..Default::default() };
        self.generate(options.build())?
            .iter()
            .try_for_each(|(name, text)| files::write(&folder.join(name), text))
    }

    /// `package` is the import path of `folder`.
    pub fn write_go_bindings(&self, folder: &Path, package: &str) -> Result<(), Error> {
        let options = wit_bindgen_go::Opts { pkg_name: Some(package.into()), ..Default::default() };
        let support = format!("{package}/abi");
        self.generate(options.build())?.iter().try_for_each(|(name, text)| {
            // The SDK has its own run-time support, in place of a module that would have to be fetched.
            let text = String::from_utf8_lossy(text)
                .replace("go.bytecodealliance.org/pkg/wit/types", &support)
                .replace("go.bytecodealliance.org/pkg/wit/runtime", &support);
            files::write(&folder.join(name), text.as_bytes())
        })
    }

    fn generate(&self, mut generator: Box<dyn WorldGenerator>) -> Result<Files, Error> {
        let mut files = Files::default();
        generator
            .generate(&mut self.resolve.clone(), self.id, &mut files)
            .map_err(cannot("generate bindings"))?;
        Ok(files)
    }

    /// Makes a component of a core module that implements this world.
    pub fn wrap(&self, mut module: Vec<u8>) -> Result<Vec<u8>, Error> {
        wit_component::embed_component_metadata(&mut module, &self.resolve, self.id, StringEncoding::UTF8)
            .map_err(cannot("make a component"))?;
        wrap(&module)
    }
}

/// Makes a component of a core module that names its own world, and that may use WASI preview 1.
pub fn wrap(module: &[u8]) -> Result<Vec<u8>, Error> {
    ComponentEncoder::default()
        .validate(true)
        .module(module)
        .and_then(|it| {
            it.adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)
        })
        .and_then(|it| it.encode())
        .map_err(cannot("make a component"))
}

fn cannot<E: Display>(what: &'static str) -> impl FnOnce(E) -> Error {
    move |error| Error::failed(format!("cannot {what}: {error:#}"))
}
