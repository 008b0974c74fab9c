//! The pages that describe the command line are true.

use std::fs;

use sinter_harness::{Project, Running, project, repository};

const REFERENCE: &str = "<!-- What follows is made from --help by `SINTER_BLESS=1 cargo test --workspace --test stacks manual`. -->\n";
const GLOBAL_OPTIONS: &str = "\nOptions of every command:";

/// The help of a command, and then of each of its subcommands.
fn describe(project: &Project, command: &str, page: &mut String) {
    let help = project.run(&format!("{command} -h")).succeeds().stdout;
    let own = if command.is_empty() { &help } else { help.split(GLOBAL_OPTIONS).next().unwrap() };
    let lines: Vec<_> = own.lines().map(str::trim_end).collect();
    *page += &format!(
        "\n### {}\n\n```text\n{}\n```\n",
        format!("sinter {command}").trim(),
        lines.join("\n").trim()
    );
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    for name in listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()) {
        if !matches!(name, "" | "help") {
            describe(project, format!("{command} {name}").trim(), page);
        }
    }
}

#[test]
fn the_reference_is_what_help_says() {
    let path = repository().join("docs/cli.md");
    let page = fs::read_to_string(&path).unwrap();
    let mut current =
        format!("{}{REFERENCE}", page.split_once(REFERENCE).expect("the page has its marker").0);
    describe(&project!().env("COLUMNS", "110"), "", &mut current);
    if std::env::var_os("SINTER_BLESS").is_some() {
        fs::write(path, current).unwrap();
    } else {
        assert!(page == current, "docs/cli.md is out of date. {REFERENCE}");
    }
}

#[test]
fn completions_and_man_pages_cover_the_commands() {
    let project = project!();
    for shell in ["bash", "zsh", "fish"] {
        project.run(&format!("completions {shell}")).succeeds().says("rollback");
    }
    project.run("man pages").succeeds();
    assert!(project.read("pages/sinter-up.1").contains("rollback"));
}

/// Blocks marked `title=FILE` are written, and in `console` blocks each command is run. Each line below a
/// command must be in what it prints, with `…` for any text.
#[test]
fn the_tutorial_runs_as_written() {
    let project = project!();
    let path = std::env::var("PATH").unwrap_or_default();
    let path = format!("{}:{path}", project.binary().parent().unwrap().display());
    let page = fs::read_to_string(repository().join("docs/tutorial.md")).unwrap();
    let mut commands = 0;
    for block in page.split("```").skip(1).step_by(2) {
        let (info, text) = block.split_once('\n').unwrap();
        if let Some((_, name)) = info.split_once("title=") {
            project.write(name, text);
            continue;
        }
        assert_eq!(info, "console");
        for step in format!("\n{text}").split("\n$ ").skip(1) {
            let (command, expected) = step.split_once('\n').unwrap_or((step, ""));
            let ended = Running::start(project.program("sh").env("PATH", &path).args(["-c", command])).wait();
            let ended = if expected.contains("error:") { ended } else { ended.succeeds() };
            expected.lines().flat_map(|line| line.split('…')).fold(ended, |ended, part| ended.says(part));
            commands += 1;
        }
    }
    assert!(commands > 10);
}
