//! Questions and live progress, on a real terminal that tmux provides.

use std::path::PathBuf;

use sinter_harness::{Project, Running, require, wait_for};

use crate::cloud::{self, THINGS, all, things};

/// A tmux server of its own, with one command in it.
struct Terminal<'a> {
    project: &'a Project,
    tmux: PathBuf,
}

impl<'a> Terminal<'a> {
    fn run(project: &'a Project, line: &str) -> Option<Self> {
        let terminal = Self { project, tmux: require("tmux")? };
        let script =
            format!("trap : INT; '{}' {line}; echo \"exit $?\"; read rest", project.binary().display());
        terminal.tmux(&["new-session", "-d", "-x", "100", "-y", "40", "sh", "-c", &script]);
        Some(terminal)
    }

    fn tmux(&self, arguments: &[&str]) -> String {
        let mut command = self.project.program(&self.tmux);
        Running::start(command.args(["-u", "-f", "/dev/null", "-S", "tmux.sock"]).args(arguments))
            .wait()
            .stdout
    }

    /// The screen, once it shows `text`.
    fn shows(&self, text: &str) -> String {
        wait_for(text, || {
            let screen = self.tmux(&["capture-pane", "-p", "-J"]);
            assert!(screen.contains(text) || !screen.contains("\nexit "), "expected {text:?}:\n{screen}");
            screen.contains(text).then_some(screen)
        })
    }

    fn press(&self, keys: &[&str]) {
        self.tmux(&[&["send-keys"], keys].concat());
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}

#[test]
fn a_yes_runs_the_preview_with_live_progress_that_is_then_cleared() {
    let (project, rest) = cloud::project();
    project.write("stack.json", things(&["db"]));
    let hold = rest.hold(all("POST"));
    let Some(terminal) = Terminal::run(&project, "up web -t stack.json") else { return };
    assert!(terminal.shows("[y/N]").contains("+ db"));
    terminal.press(&["y", "Enter"]);
    terminal.shows("db  creating");
    hold.release();
    let screen = terminal.shows("exit 0");
    assert!(screen.contains("db  created") && !screen.contains("creating"), "{screen}");
}

#[test]
fn a_no_or_a_ctrl_c_at_the_question_touches_nothing() {
    for (keys, exit) in [(&["Enter"][..], "exit 2"), (&["C-d"], "exit 2"), (&["C-c"], "exit 3")] {
        let (project, rest) = cloud::project();
        project.write("stack.json", things(&["db"]));
        let Some(terminal) = Terminal::run(&project, "up web -t stack.json") else { return };
        terminal.shows("[y/N]");
        terminal.press(keys);
        terminal.shows(exit);
        assert!(rest.calls().is_empty() && !project.exists(".sinter"));
    }
}

#[test]
fn a_yes_to_a_preview_that_is_out_of_date_is_rejected() {
    for line in ["up web -t mine.json", "delete web"] {
        let (project, rest) = cloud::project();
        project.write("mine.json", things(&["mine"])).write("old.json", things(&["old"]));
        project.write("theirs.json", things(&["old", "theirs"])).up("web", "old.json");
        let Some(terminal) = Terminal::run(&project, line) else { return };
        terminal.shows("[y/N]");
        project.up("web", "theirs.json");
        terminal.press(&["y", "Enter"]);
        assert!(terminal.shows("exit 2").contains("newer"));
        assert_eq!(rest.names(THINGS), ["old", "theirs"]);
    }
}
