//! How a Go project becomes a component.

mod overlay;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::error::Error;
use crate::scaffold::component::World;
use crate::scaffold::files::{self, SDK};
use crate::scaffold::tool::Tool;

const GET_GO: &str = "install Go 1.25 or later, from go.dev or as conda-forge's `go-nocgo`";
const MODULE: &str = "github.com/sinter-sdk/sinter";
/// What the projects of release 0.1.0 call the SDK.
const EARLIER_MODULE: &str = "sinter";

/// The SDK links its way to the host only into a program that has the package, as these are large.
const TAGS: [(&str, &str); 2] = [("net", "sinter_net"), ("net/http", "sinter_http")];

/// Whether the project keeps the SDK within itself, and does not get it as any other module.
pub fn carries_sdk(project: &Path) -> bool {
    let words = words_of_module(project);
    !words.iter().any(|word| word == MODULE) || words.iter().any(|word| word.trim_end_matches('/') == "./sdk")
}

/// Gives an SDK that was just written the path by which the project knows it, and its bindings.
pub fn complete_sdk(project: &Path) -> Result<(), Error> {
    let (sdk, words) = (project.join(SDK), words_of_module(project));
    if words.windows(2).any(|pair| pair[0] == EARLIER_MODULE && (pair[1] == "=>" || pair[1] == "v0.0.0")) {
        rename_module(&sdk)?;
    }
    write_bindings(&sdk)
}

pub fn build(project: &Path, output: &Path) -> Result<Vec<u8>, Error> {
    let go = || Tool::new(project, "go", GET_GO).env("GOOS", "wasip1").env("GOARCH", "wasm");
    let carried = carries_sdk(project).then(|| project.join(SDK));
    carried.as_deref().map(write_bindings).transpose()?;
    // This also fetches the modules.
    let listing = go().args(["list", "-f", "{{join context.BuildTags `,`}} {{join .Deps ` `}}"]).output()?;
    let (own_tags, packages) = listing.trim_end().split_once(' ').unwrap_or_default();
    let used = TAGS.iter().filter(|(package, _)| packages.split(' ').any(|it| it == *package));
    let tags: Vec<_> = used.map(|(_, tag)| *tag).collect();
    let sdk = match carried {
        Some(sdk) => sdk,
        None => go().line("list -mod=readonly -m -f {{.Dir}}").args([MODULE]).output()?.trim_end().into(),
    };

    let mut build = go();
    if !tags.is_empty() && sdk.join(overlay::FOLDER).is_dir() {
        let scratch = output.parent().unwrap_or(project);
        let root = replaceable_root(&go().line("env GOROOT GOMODCACHE").output()?, scratch)?;
        build = Tool::new(project, root.join("bin/go"), GET_GO)
            .env("GOROOT", &root)
            .env("GOOS", "wasip1")
            .env("GOARCH", "wasm")
            .line("build -overlay")
            .args([overlay::write(&sdk, &root, scratch)?])
            .args([format!("-tags={},{own_tags}", tags.join(","))]);
    } else {
        build = build.line("build");
    }
    build
        .line("-buildmode=c-shared -trimpath -buildvcs=false")
        .args(["-ldflags=-w -checklinkname=0", "-o"])
        .args([output])
        .run()?;
    let mut module = files::read(output)?;
    blank_replacements(&mut module);
    World::load(&sdk, "go")?.wrap(module)
}

/// In spite of `-trimpath`, Go's list of a program's modules has the folder that replaces one.
fn blank_replacements(module: &mut [u8]) {
    for line in module.split_mut(|byte| *byte == b'\n') {
        let folder = line.strip_prefix(b"=>\t").and_then(|rest| rest.strip_suffix(b"\t(devel)\t"));
        if let Some(length) = folder.filter(|folder| !folder.starts_with(b"./")).map(<[u8]>::len) {
            line[b"=>\t".len()..][..length].fill(b'.');
        }
    }
}

/// Go lays nothing over its module cache, where it keeps a toolchain that it fetched itself. A link leads there too.
fn replaceable_root(root_and_cache: &str, scratch: &Path) -> Result<PathBuf, Error> {
    let mut folders = root_and_cache.lines().map(Path::new);
    let root = folders.next().ok_or_else(|| Error::failed("`go env` names no GOROOT"))?;
    if !folders.any(|cache| cache.is_absolute() && root.starts_with(cache)) {
        return Ok(root.into());
    }
    let link = scratch.join("go");
    symlink(root, &link)
        .map_err(|error| Error::failed(format!("cannot make {}: {error}", link.display())))?;
    Ok(link)
}

fn write_bindings(sdk: &Path) -> Result<(), Error> {
    let words = words_of_module(sdk);
    let module = words.iter().skip_while(|word| *word != "module").nth(1).ok_or_else(|| {
        Error::rejected(format!("{} is no Go module; delete it and build again", sdk.display()))
    })?;
    World::load(sdk, "go")?.write_go_bindings(&sdk.join("internal"), &format!("{module}/internal"))?;
    let exports = sdk.join("internal/wit_exports/wit_exports.go");
    let source = String::from_utf8_lossy(&files::read(&exports)?).lines().map(narrowed).collect::<String>();
    files::write(&exports, source.as_bytes())
}

/// Go gives an export 128 bytes for its arguments and result, which 16 arguments pass by the width of a `uintptr`.
fn narrowed(line: &str) -> String {
    if line.starts_with("func wasm_export_") && line.contains("(arg0 uintptr,") && line.contains(" arg15 ") {
        return line.replace("(arg0 uintptr,", "(first uint32,") + "\narg0 := uintptr(first)\n";
    }
    format!("{line}\n")
}

/// The words of a folder's go.mod, without its comments. Go says what is wrong with one that cannot be read.
fn words_of_module(folder: &Path) -> Vec<String> {
    let text = fs::read_to_string(folder.join("go.mod")).unwrap_or_default();
    let lines = text.lines().map(|line| line.split_once("//").map_or(line, |(code, _)| code));
    lines.flat_map(str::split_whitespace).map(|word| word.trim_matches('"').to_owned()).collect()
}

fn rename_module(path: &Path) -> Result<(), Error> {
    match path.read_dir() {
        Ok(entries) => entries.flatten().try_for_each(|entry| rename_module(&entry.path())),
        Err(_) => {
            let text = String::from_utf8_lossy(&files::read(path)?).replace(MODULE, EARLIER_MODULE);
            files::write(path, text.as_bytes())
        }
    }
}
