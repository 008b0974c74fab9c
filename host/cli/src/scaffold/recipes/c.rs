//! How a C project becomes a component.

use std::path::{Path, PathBuf};

use crate::error::Error;
use crate::scaffold::component::World;
use crate::scaffold::files::{self, SDK};
use crate::scaffold::tool::Tool;

const GET_CLANG: &str = "install clang with lld and wasi-libc, as with \
                         `apt install clang lld wasi-libc libclang-rt-dev-wasm32`";

pub fn build(project: &Path, output: &Path) -> Result<Vec<u8>, Error> {
    let clang = || {
        let tool = Tool::new(project, "clang", GET_CLANG);
        // Given a plain `-Os`, clang would run any wasm-opt that it finds, which drops the names and lines.
        tool.line("--target=wasm32-wasi -mexec-model=reactor -Xclang -Os -D_GNU_SOURCE -o").args([output])
    };
    clang().line("-include stdlib.h -x c -").probe("clang cannot build for WASI")?;
    let world = World::load(&project.join(SDK), "compiled")?;
    world.write_c_bindings(&project.join("build"))?;
    let sources = [".", SDK, "build"].into_iter().flat_map(|folder| c_sources(project, folder));
    clang()
        .line("-Wall -Ibuild -gline-tables-only -fdebug-compilation-dir=.")
        .args([format!("-ffile-prefix-map={}=.", project.display())])
        // The stack comes first in memory, so that overflowing it traps and overwrites nothing.
        .line("-Wl,--stack-first,-z,stack-size=1048576")
        .args(sources)
        .run()?;
    world.wrap(files::read(output)?)
}

fn c_sources(project: &Path, folder: &str) -> Vec<PathBuf> {
    let entries = project.join(folder).read_dir().into_iter().flatten().flatten();
    let mut sources: Vec<_> = entries
        .map(|entry| Path::new(folder).join(entry.file_name()))
        .filter(|path| path.extension().is_some_and(|extension| extension == "c"))
        .collect();
    sources.sort();
    sources
}
