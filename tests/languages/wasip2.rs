//! A Rust provider for `wasm32-wasip2`, where `std` itself reaches the host.

use std::io::Write;
use std::net::TcpListener;
use std::thread;

use serde_json::json;

use crate::toolchain::{build, project_for, run_in};

const GREET: &str = r#"Attributes { message: format!("{}, {}!", self.greeting, self.name) }"#;
const GREET_WITH_STD: &str = r#"
    assert!(std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() > 0);
    println!("asking {}", self.greeting);
    let greeting = std::io::read_to_string(std::net::TcpStream::connect(&self.greeting).unwrap()).unwrap();
    std::fs::write("/greeting", greeting + &self.name).unwrap();
    Attributes { message: std::fs::read_to_string("/greeting").unwrap() }
"#;

#[test]
fn the_standard_library_has_files_and_sockets_within_the_grants() {
    let Some(project) = project_for(&["rust", "wasip2"]) else { return };
    let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
    let address = listener.local_addr().expect("an address").to_string();
    thread::spawn(move || listener.incoming().flatten().for_each(|mut peer| drop(peer.write_all(b"Ahoy, "))));

    project.run("provider new hello --lang rust").succeeds();
    project.write("hello/src/lib.rs", project.read("hello/src/lib.rs").replace(GREET, GREET_WITH_STD));
    // Debian's compiler comes without wasm-component-ld, so `provider build` makes the component.
    let config = "build.target = \"wasm32-wasip2\"\ntarget.wasm32-wasip2.linker = \"wasm-ld\"\n";
    project.write("hello/.cargo/config.toml", config);
    build(&project, "hello", "rust");

    let properties = json!({"name": "Ann", "greeting": address});
    project.write("hello/samples.json", json!([{"type": "Greeting", "create": properties}]).to_string());
    let denied = run_in(&project, "hello", "provider test").exits(1);
    denied.says("allow.tcp").says(&format!("asking {address}")).says("at greet (src/lib.rs:");

    let grants =
        format!("allow.tcp = [\"{address}\"]\nallow.dirs = [{{ host = \"files\", write = true }}]\n");
    project.write("hello/sinter.toml", project.read("hello/sinter.toml") + &grants);
    run_in(&project, "hello", "provider test --strict").succeeds();
    assert_eq!(project.read("hello/files/greeting"), "Ahoy, Ann");
}
