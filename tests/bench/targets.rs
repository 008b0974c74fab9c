//! The table of targets, each met or missed.

use std::fmt;

use crate::measure::Measure;

#[derive(Default)]
pub struct Targets(Vec<String>);

impl Targets {
    pub fn faster(&mut self, what: String, factor: f64, ours: Measure, tofu: Measure) {
        let ratio = tofu.seconds / ours.seconds;
        let target = if factor > 1.0 {
            format!("{factor}× faster than OpenTofu")
        } else {
            "no slower than OpenTofu".into()
        };
        self.add(&what, &target, &format!("{ratio:.1}× ({ours} / {tofu})"), ratio >= factor);
    }

    pub fn within(&mut self, what: String, factor: f64, measured: Measure, base: Measure) {
        let ratio = measured.seconds / base.seconds;
        self.add(
            &what,
            &format!("within {factor}×"),
            &format!("{ratio:.1}× ({measured} / {base})"),
            ratio <= factor,
        );
    }

    pub fn memory(&mut self, what: String, limit: f64, megabytes: f64) {
        self.add(&what, &format!("under {limit} MB"), &format!("{megabytes:.0} MB"), megabytes < limit);
    }

    pub fn seconds(&mut self, what: String, limit: f64, measured: Measure) {
        self.add(&what, &format!("under {limit} s"), &measured.to_string(), measured.seconds < limit);
    }

    fn add(&mut self, what: &str, target: &str, measured: &str, met: bool) {
        self.0
            .push(format!("| {what} | {target} | {measured} | {} |", if met { "met" } else { "**missed**" }));
    }
}

impl fmt::Display for Targets {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "| measure | target | result | |\n|---|---|---|---|\n{}", self.0.join("\n"))
    }
}
