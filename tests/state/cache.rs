//! The cache of compiled providers.

use std::fs;

use sinter_harness::project;

#[test]
fn damaged_code_in_the_cache_is_compiled_again() {
    let project = project!();
    let cache = project.path("cache");
    let project = project.env("SINTER_CACHE", &cache);
    project.write("stack.json", r#"{"resources": {"id": {"type": "random::Id"}}}"#);
    project.run("up first -t stack.json --yes").succeeds();

    let mut entries = fs::read_dir(cache.join("providers")).unwrap().map(|entry| entry.unwrap().path());
    let entry = entries.find(|path| path.extension().is_some_and(|kind| kind == "cwasm")).unwrap();
    let mut code = fs::read(&entry).unwrap();
    let quarter = code.len() / 4;
    code[0x4000..][..quarter].fill(0);
    fs::write(&entry, &code).unwrap();
    project.run("up second -t stack.json --yes").succeeds();
    assert!(fs::read(&entry).unwrap() != code, "the entry is replaced");
}
