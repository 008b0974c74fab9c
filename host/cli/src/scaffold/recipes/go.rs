//! How a Go project becomes a component.

use std::path::Path;

use crate::error::Error;
use crate::scaffold::component::World;
use crate::scaffold::files::{self, SDK};
use crate::scaffold::tool::Tool;

const GET_GO: &str = "install Go 1.25 or later, from go.dev or as conda-forge's `go-nocgo`";

pub fn build(project: &Path, output: &Path) -> Result<Vec<u8>, Error> {
    let world = World::load(project, "go")?;
    world.write_go_bindings(&project.join(SDK).join("internal"))?;
    Tool::new(project, "go", GET_GO)
        .line("build -buildmode=c-shared -trimpath -buildvcs=false")
        .args(["-ldflags=-s -w -checklinkname=0", "-o"])
        .args([output])
        .env("GOOS", "wasip1")
        .env("GOARCH", "wasm")
        .run()?;
    world.wrap(files::read(output)?)
}
