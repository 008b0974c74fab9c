//! Draws the comparison as an SVG bar chart.

use std::fmt::Write;

use crate::measure::Measure;

const LEFT: f64 = 190.0;
const WIDTH: f64 = 500.0;
const ROW: usize = 38;

/// Each pair of bars has its own scale, on which OpenTofu's time is the full width.
pub fn svg(rows: &[(String, Measure, Measure)]) -> String {
    let height = rows.len() * ROW + 50;
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 820 {height}' font-family='sans-serif' font-size='13'>\n\
         <rect width='820' height='{height}' fill='#fff'/>\n\
         <text x='{LEFT}' y='22' font-weight='bold'>Time of the whole process, relative to OpenTofu's</text>\n"
    );
    for (index, (label, sinter, tofu)) in rows.iter().enumerate() {
        let top = index * ROW + 40;
        let _ = writeln!(svg, "<text x='{}' y='{}' text-anchor='end'>{label}</text>", LEFT - 10.0, top + 19);
        for (name, measure, colour, top) in
            [("OpenTofu", tofu, "#b5bac1", top), ("sinter", sinter, "#d9480f", top + 15)]
        {
            let width = WIDTH * measure.seconds / tofu.seconds.max(sinter.seconds);
            let _ =
                writeln!(svg, "<rect x='{LEFT}' y='{top}' width='{width:.1}' height='13' fill='{colour}'/>");
            let _ =
                writeln!(svg, "<text x='{:.1}' y='{}'>{name} {measure}</text>", LEFT + width + 6.0, top + 11);
        }
    }
    svg + "</svg>\n"
}
