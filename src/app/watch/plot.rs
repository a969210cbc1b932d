//! A reading over time, as SVG that needs no script.

use std::fmt::Write;
use std::ops::RangeInclusive;

use chrono::{Local, TimeZone};

const WIDTH: f64 = 960.0;
const HEIGHT: f64 = 170.0;
const LEFT: f64 = 64.0;
const RIGHT: f64 = WIDTH - 16.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = HEIGHT - 26.0;

/// The time axis that a worker's plots share, with a mark at each error so that it lines up with the readings.
pub struct Timeline {
    pub span: RangeInclusive<i64>,
    pub errors: Vec<i64>,
}

impl Timeline {
    /// Draws one plot of `points`, which are pairs of Unix time and value. The value axis starts at zero.
    pub fn plot(&self, title: &str, points: &[(i64, f64)]) -> String {
        let highest = points.iter().map(|point| point.1).fold(0.0, f64::max);
        let step = round_step(highest / 4.0, points.iter().all(|point| point.1.fract() == 0.0));
        let steps = (highest / step).floor() + 1.0;
        let y = |value: f64| (BOTTOM - (BOTTOM - TOP) * value / (steps * step)).round();

        let mut svg =
            format!(r#"<h3>{title}</h3><svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{title}">"#);
        let decimals = (-step.log10().floor()).max(0.0) as usize;
        for value in (0..=steps as u32).map(|line| f64::from(line) * step) {
            let (x, y) = (LEFT - 8.0, y(value));
            let _ = write!(svg, r#"<path class="grid" d="M{LEFT} {y}H{RIGHT}"/>"#);
            let _ = write!(svg, r#"<text x="{x}" y="{y}" dy="4" text-anchor="end">{value:.decimals$}</text>"#);
        }
        svg += &self.time_labels();
        svg += &path("error", self.errors.iter().map(|&time| format!("M{} {TOP}V{BOTTOM}", self.x(time))));
        svg += &path("dots", points.iter().map(|&(time, value)| format!("M{} {}h0", self.x(time), y(value))));
        svg + "</svg>"
    }

    fn seconds(&self) -> i64 {
        self.span.end().saturating_sub(*self.span.start()).max(1)
    }

    fn x(&self, time: i64) -> f64 {
        (LEFT + (RIGHT - LEFT) * time.saturating_sub(*self.span.start()) as f64 / self.seconds() as f64).round()
    }

    fn time_labels(&self) -> String {
        let format = if self.seconds() < 3600 { "%H:%M:%S" } else { "%b %d %H:%M" };
        let label = |(quarter, anchor): (i64, &str)| {
            let time = self.span.start().saturating_add(self.seconds().saturating_mul(quarter) / 4);
            let (x, y, text) = (self.x(time), HEIGHT - 6.0, local_time(time, format));
            format!(r#"<text x="{x}" y="{y}" text-anchor="{anchor}">{text}</text>"#)
        };
        (0..).zip(["start", "middle", "middle", "middle", "end"]).map(label).collect()
    }
}

pub fn local_time(unix_seconds: i64, format: &str) -> String {
    Local.timestamp_opt(unix_seconds, 0).single().map(|time| time.format(format).to_string()).unwrap_or_default()
}

/// Joins marks into one SVG path. Those on the same pixel are drawn once, which keeps the page small.
fn path(class: &str, marks: impl Iterator<Item = String>) -> String {
    let marks: std::collections::BTreeSet<_> = marks.collect();
    format!(r#"<path class="{class}" d="{}"/>"#, String::from_iter(marks))
}

/// The least of 1, 2 or 5 times a power of ten that is at least `rough`.
fn round_step(rough: f64, whole: bool) -> f64 {
    let rough = rough.max(if whole { 1.0 } else { 1e-6 });
    let power = 10f64.powf(rough.log10().floor());
    [1.0, 2.0, 5.0].map(|digit| digit * power).into_iter().find(|&step| step >= rough).unwrap_or(10.0 * power)
}
