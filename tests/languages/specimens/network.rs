//! Go's `net` and `net/http`, as go/trials.go uses them.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use serde_json::json;
use sinter_harness::rest::Match;
use sinter_harness::{Project, Rest, Running, free_port};

/// Gives the port of a server that takes one connection.
fn serve(answer: fn(&TcpStream) -> io::Result<u64>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
    let port = listener.local_addr().expect("an address").port();
    thread::spawn(move || answer(&listener.accept()?.0));
    port
}

fn echo(mut connection: &TcpStream) -> io::Result<u64> {
    io::copy(&mut connection.try_clone()?, &mut connection)
}

fn begin_a_response(mut connection: &TcpStream) -> io::Result<u64> {
    BufReader::new(connection).read_line(&mut String::new())?;
    connection.write_all(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n6\r\nfirst\n\r\n")?;
    io::copy(&mut connection, &mut io::sink())
}

fn hang_up(connection: &TcpStream) -> io::Result<u64> {
    BufReader::new(connection).read_line(&mut String::new()).map(|_| 0)
}

pub fn is_reached_as_far_as_granted(project: &Project, table: &str) {
    let (rest, streaming) = (Rest::start(), format!("http://127.0.0.1:{}", serve(begin_a_response)));
    let (echoing, closed, url) = (format!("localhost:{}", serve(echo)), free_port(), rest.url());
    let http = format!(r#"allow.http = [{{ origin = "{url}" }}, {{ origin = "{streaming}" }}]"#);
    let mute = format!("127.0.0.1:{}", serve(hang_up));
    project.write("sinter.toml", format!("{table}{http}\nallow.tcp = [\"{echoing}\", \"{mute}\"]\n"));
    let start = |stack: &str, name: &str, target: &str| {
        let resources =
            json!({"it": {"type": "specimen::Trial", "properties": {"name": name, "target": target}}});
        let template = json!({"resources": resources, "outputs": {"result": {"value": "${it.result}"}}});
        project.write("trial.json", template.to_string());
        project.spawn(&format!("up {stack} -t trial.json --yes --json"))
    };
    let result = |mut running: Running| running.wait().succeeds().json()["outputs"]["result"].take();

    assert_eq!(result(start("get", "get", &format!("{url}/things"))), "200");
    assert_eq!(result(start("stream", "stream", &streaming)), "first\n");
    assert_eq!(result(start("echo", "echo", &echoing)), "true");

    let hold = rest.hold(Match::new("GET", "/held"));
    let together = start("together", "together", &format!("{url}/held"));
    hold.wait_for(3);
    hold.release();
    assert_eq!(result(together), "answered");
    let _never = rest.hold(Match::new("GET", "/never"));
    assert_eq!(result(start("patience", "patience", &format!("{url}/never"))), "true");

    let _under_way = rest.hold(Match::new("POST", "/slow"));
    start("overtaken", "overtaken", &format!("{url}/slow")).wait().exits(1).says("sinter resolve");
    start("unanswered", "unanswered", &mute).wait().exits(1).says("EOF").says("sinter resolve");

    let signed = format!("http://127.0.0.1:{closed}/?signature=hush");
    start("no-http", "get", &signed).wait().exits(1).says("allow.http").never_says("hush");
    let ungranted = url.trim_start_matches("http://");
    start("no-tcp", "echo", ungranted).wait().exits(1).says("`allow.tcp` does not grant it");
}
