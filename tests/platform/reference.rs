use std::fs;

use sinter_harness::{project, repository};

#[test]
fn the_reference_has_every_line_that_inspect_writes() {
    for provider in ["fs", "kubernetes", "postgres", "random", "rest", "stack", "test", "tls"] {
        let file = format!("docs/providers/{provider}.md");
        let reference = fs::read_to_string(repository().join(&file)).unwrap();
        let page = project!().run(&format!("provider inspect {provider} --markdown")).succeeds().stdout;
        assert!(page.contains(&format!("{provider}::")));
        let missing: Vec<_> = page.lines().skip(1).filter(|line| !reference.contains(line)).collect();
        assert!(missing.is_empty(), "{file} lacks:\n{}", missing.join("\n"));
    }
}
