//! Rewrites a component so that it imports its shared libraries. An imported module takes the index that
//! its definition had, so every other section stays as it is.

use std::collections::HashSet;

use sinter_model::provider::Build;
use wasm_encoder::{
    Component, ComponentImportSection, ComponentSectionId, ComponentTypeRef, CoreTypeSection, EntityType,
    ModuleType, RawSection,
};
use wasmparser::{
    BinaryReader, ComponentAlias, ComponentExternalKind, ComponentOuterAliasKind, ExternalKind, Instance,
    Parser, Payload, TypeRef,
};

use crate::component::digest;

/// A smaller library is compiled about as quickly as it is found.
const SMALLEST: usize = 128 << 10;
/// Each is a file in the cache. Any beyond these stay in their component.
const MOST: usize = 16;
/// Functions and globals, by which an instance's size grows.
const MOST_ITEMS: usize = 50_000;
const PREFIX: &str = "sinter-library";

pub struct Library<'a> {
    /// What the component imports it as.
    pub name: String,
    pub build: Build,
    pub bytes: &'a [u8],
}

/// The digest in the name of a library's import.
pub fn build(name: &str) -> Option<Build> {
    let (_, digits) = name.strip_prefix(PREFIX)?.split_once("-x")?;
    hex::decode(digits).ok()?.try_into().ok().map(Build)
}

/// What is left of the component, and its libraries. `None` if it has none that can be taken out.
pub fn split(bytes: &[u8]) -> Option<(Vec<u8>, Vec<Library<'_>>)> {
    let mut reader = BinaryReader::new(bytes.strip_prefix(&Component::HEADER)?, 0);
    let mut sections = Vec::new();
    while !reader.eof() {
        let (id, size) = (reader.read_u8().ok()?, reader.read_var_u32().ok()?);
        sections.push(RawSection { id, data: reader.read_bytes(size as usize).ok()? });
    }
    let is_module = |section: &RawSection| section.id == ComponentSectionId::CoreModule as u8;
    if !sections.iter().any(|section| is_module(section) && is_library(section.data))
        || !is_plain(bytes).ok()?
    {
        return None;
    }

    let (mut rest, mut libraries) = (Component::new(), Vec::new());
    for section in sections {
        if !is_module(&section) || !is_library(section.data) || libraries.len() == MOST {
            rest.section(&section);
            continue;
        }
        let (index, build) = (libraries.len() as u32, digest(section.data));
        let name = format!("{PREFIX}{index}-x{}", hex::encode(build.0));
        let (mut types, mut imports) = (CoreTypeSection::new(), ComponentImportSection::new());
        types.ty().module(&type_of(section.data)?);
        imports.import(name.as_str(), ComponentTypeRef::Module(index));
        rest.section(&types).section(&imports);
        libraries.push(Library { name, build, bytes: section.data });
    }
    Some((rest.finish(), libraries))
}

/// Whether each module has one index and at most one instance. The engine leaves imported modules out when it
/// checks a component's size, so only then is that bounded. Core types would be renumbered by the libraries'.
fn is_plain(component: &[u8]) -> wasmparser::Result<bool> {
    let (mut depth, mut instantiated, mut is_plain) = (0, HashSet::new(), true);
    for payload in Parser::new(0).parse_all(component) {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::CoreTypeSection(_) => is_plain = false,
            Payload::InstanceSection(section) => {
                for instance in section {
                    if let Instance::Instantiate { module_index, .. } = instance? {
                        is_plain &= depth == 1 && instantiated.insert(module_index);
                    }
                }
            }
            Payload::ComponentAliasSection(section) => {
                for alias in section {
                    is_plain &= !matches!(
                        alias?,
                        ComponentAlias::InstanceExport { kind: ComponentExternalKind::Module, .. }
                            | ComponentAlias::Outer { kind: ComponentOuterAliasKind::CoreModule, .. }
                    );
                }
            }
            Payload::ComponentExportSection(section) => {
                for export in section {
                    is_plain &= export?.kind != ComponentExternalKind::Module;
                }
            }
            _ => {}
        }
    }
    Ok(is_plain)
}

/// By the convention for dynamic linking, a shared library starts with this section.
fn is_library(module: &[u8]) -> bool {
    let first = Parser::new(0).parse_all(module).nth(1);
    module.len() >= SMALLEST
        && matches!(first, Some(Ok(Payload::CustomSection(section))) if section.name() == "dylink.0")
}

/// `None` unless the module defines only functions and globals, as a shared library does.
fn type_of(module: &[u8]) -> Option<ModuleType> {
    let (mut shape, mut functions, mut globals) = (ModuleType::new(), Vec::new(), Vec::new());
    for payload in Parser::new(0).parse_all(module) {
        match payload.ok()? {
            Payload::TypeSection(section) => {
                for function in section.into_iter_err_on_gc_types() {
                    shape.ty().func_type(&function.ok()?.try_into().ok()?);
                }
            }
            Payload::ImportSection(section) => {
                for import in section.into_imports() {
                    let import = import.ok()?;
                    match import.ty {
                        TypeRef::Func(index) => functions.push(index),
                        TypeRef::Global(global) => globals.push(global),
                        TypeRef::Memory(_) | TypeRef::Table(_) => {}
                        _ => return None,
                    }
                    shape.import(import.module, import.name, import.ty.try_into().ok()?);
                }
            }
            Payload::FunctionSection(section) => {
                for index in section {
                    functions.push(index.ok()?);
                }
            }
            Payload::GlobalSection(section) => {
                for global in section {
                    globals.push(global.ok()?.ty);
                }
            }
            Payload::ExportSection(section) => {
                for export in section {
                    let export = export.ok()?;
                    let index = export.index as usize;
                    let entity = match export.kind {
                        ExternalKind::Func => EntityType::Function(*functions.get(index)?),
                        ExternalKind::Global => EntityType::Global((*globals.get(index)?).try_into().ok()?),
                        _ => return None,
                    };
                    shape.export(export.name, entity);
                }
            }
            Payload::MemorySection(_) | Payload::TableSection(_) | Payload::TagSection(_) => return None,
            Payload::CodeSectionStart { .. } => break,
            _ => {}
        }
    }
    (functions.len() + globals.len() <= MOST_ITEMS).then_some(shape)
}

#[cfg(test)]
mod tests {
    use wasm_encoder::{
        CustomSection, InstanceSection, MemorySection, MemoryType, Module, ModuleArg, ModuleSection,
    };

    use super::*;

    fn library(size: usize) -> Module {
        let mut module = Module::new();
        module.section(&CustomSection { name: "dylink.0".into(), data: [].as_slice().into() });
        module.section(&CustomSection { name: "filling".into(), data: vec![0; size].into() });
        module
    }

    fn component(module: &Module, instances: usize) -> Vec<u8> {
        let mut section = InstanceSection::new();
        for _ in 0..instances {
            section.instantiate(0, Vec::<(&str, ModuleArg)>::new());
        }
        let mut component = Component::new();
        component.section(&ModuleSection(module)).section(&section);
        component.finish()
    }

    #[test]
    fn a_library_becomes_an_import_that_names_its_digest() {
        let (module, engine) = (library(SMALLEST), wasmtime::Engine::default());
        let whole = component(&module, 1);
        let (rest, libraries) = split(&whole).unwrap();
        let shape = wasmtime::component::Component::from_binary(&engine, &rest).unwrap().component_type();
        let imported: Vec<_> = shape.imports(&engine).map(|(name, _)| build(name)).collect();
        assert_eq!(imported, [Some(digest(module.as_slice()))]);
        assert_eq!(libraries[0].bytes, module.as_slice());
    }

    #[test]
    fn what_the_engines_limits_would_miss_stays_in_its_component() {
        assert!(split(&component(&library(SMALLEST), 2)).is_none());
        let (mut module, mut memories) = (library(SMALLEST), MemorySection::new());
        memories.memory(MemoryType {
            minimum: 1,
            maximum: None,
            memory64: false,
            shared: false,
            page_size_log2: None,
        });
        assert!(split(&component(module.section(&memories), 1)).is_none());
    }

    #[test]
    fn a_small_library_or_a_component_that_is_cut_short_is_left_whole() {
        assert!(split(&component(&library(1), 1)).is_none());
        let whole = component(&library(SMALLEST), 1);
        assert!(split(&whole[..whole.len() - 1]).is_none());
    }
}
