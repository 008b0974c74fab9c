//! The tables that a run prints, and that of the targets, each met or missed.

use std::fmt;

use crate::measure::Measure;

/// In Markdown. Each row goes to standard error as it comes, so a run that is cut short loses none.
pub struct Table(Vec<String>);

impl Table {
    pub fn new<'a>(headings: impl IntoIterator<Item = &'a str>) -> Self {
        let headings: Vec<_> = headings.into_iter().collect();
        Self(vec![format!("| {} |", headings.join(" | ")), "|---".repeat(headings.len()) + "|"])
    }

    pub fn add(&mut self, cells: impl IntoIterator<Item = String>) {
        let row = format!("| {} |", cells.into_iter().collect::<Vec<_>>().join(" | "));
        eprintln!("  {row}");
        self.0.push(row);
    }
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|row| writeln!(formatter, "{row}"))
    }
}

pub struct Targets(Table);

impl Default for Targets {
    fn default() -> Self {
        Self(Table::new(["measure", "target", "result", ""]))
    }
}

impl Targets {
    /// Without OpenTofu's time, the target is neither met nor missed.
    pub fn faster(&mut self, what: String, factor: f64, ours: Measure, tofu: Option<Measure>) {
        let target = if factor > 1.0 {
            format!("{factor}× faster than OpenTofu")
        } else {
            "no slower than OpenTofu".into()
        };
        let Some(tofu) = tofu else { return self.0.add([what, target, ours.to_string(), String::new()]) };
        let ratio = tofu.seconds / ours.seconds;
        let result = match tofu.is_cut_short {
            true => format!("over {}× ({ours} / stopped after {tofu})", ratio.floor()),
            false => format!("{ratio:.1}× ({ours} / {tofu})"),
        };
        self.add(what, target, result, ratio >= factor);
    }

    pub fn within(&mut self, what: String, factor: f64, measured: Measure, base: Measure) {
        let ratio = measured.seconds / base.seconds;
        self.add(
            what,
            format!("within {factor}×"),
            format!("{ratio:.2}× ({measured} / {base})"),
            ratio <= factor,
        );
    }

    pub fn share(&mut self, what: String, percent: f64, part: Measure, whole: Measure) {
        let share = 100.0 * part.seconds / whole.seconds;
        self.add(
            what,
            format!("at most {percent}%"),
            format!("{share:.1}% ({part} / {whole})"),
            share <= percent,
        );
    }

    pub fn memory(&mut self, what: String, limit: f64, megabytes: f64) {
        self.add(what, format!("under {limit:.0} MB"), format!("{megabytes:.0} MB"), megabytes < limit);
    }

    pub fn seconds(&mut self, what: String, limit: f64, measured: Measure) {
        self.add(what, format!("under {limit} s"), measured.to_string(), measured.seconds < limit);
    }

    fn add(&mut self, what: String, target: String, measured: String, met: bool) {
        self.0.add([what, target, measured, if met { "met" } else { "**missed**" }.into()]);
    }
}

impl fmt::Display for Targets {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
