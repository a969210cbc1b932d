//! `-report`: one page that needs no script and no other file.

use std::path::Path;

use anyhow::Result;
use html_escape::encode_text;

use super::listing::{QueuedTask, RecentResult};
use super::new_primes;
use super::plot::{Timeline, local_time};
use super::records::{Sample, Status};
use super::survey::Survey;
use super::table::{HEADINGS, cells};
use crate::app::settings::QueueSettings;
use crate::files::{self, PROGRAM_VERSION};

const MAX_RESULTS: usize = 200;
const TIME_FORMAT: &str = "%Y-%m-%d %H:%M:%S";

pub fn write_report(settings: &QueueSettings, path: &Path) -> Result<()> {
    let survey = Survey::read(Path::new("."), Some(settings))?;
    let statuses = &survey.workers;
    let folder = encode_text(&std::env::current_dir()?.display().to_string()).into_owned();
    let now = local_time(chrono::Utc::now().timestamp(), TIME_FORMAT);

    let mut page = format!(
        "<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\">\
         <meta name=\"viewport\" content=\"width=device-width\">\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\
         <title>prpll in {folder}</title><style>{}</style>\n\
         <h1>prpll in {folder}</h1><p>As of {now}, by version {PROGRAM_VERSION}.</p>\n",
        include_str!("report.css")
    );
    for prime in &survey.new_primes {
        let paragraph = |line: &String| format!("<p>{}</p>", encode_text(line));
        let paragraphs: String = new_primes::message(prime).iter().map(paragraph).collect();
        page += &format!("<div class=\"prime\">{paragraphs}</div>\n");
    }
    page += &section("Workers", &HEADINGS, statuses.iter().map(cells).collect());
    let troubles: Vec<_> = survey.troubles.iter().cloned().map(|trouble| [trouble]).collect();
    if !troubles.is_empty() {
        page += &section("Troubles", &["What is wrong"], troubles);
    }
    for status in statuses {
        page += &history(status, &Sample::read_all(status.worker));
    }
    page += &section("Queue", &QueuedTask::HEADINGS, survey.queue.iter().map(QueuedTask::cells).collect());
    page += &section(
        "Results",
        &RecentResult::HEADINGS,
        survey.results.iter().take(MAX_RESULTS).map(RecentResult::cells).collect(),
    );
    files::write_atomically(path, page.as_bytes())?;
    log::info!("wrote {}", path.display());
    Ok(())
}

/// Makes a table under a heading. All text from files passes through here, where it is escaped.
fn section<const N: usize>(title: &str, headings: &[&str; N], rows: Vec<[String; N]>) -> String {
    if rows.is_empty() {
        return format!("<h2>{title}</h2><p>None.</p>\n");
    }
    let row = |tag: &str, cells: &[&str]| {
        let cells: String = cells.iter().map(|cell| format!("<{tag}>{}</{tag}>", encode_text(cell))).collect();
        format!("<tr>{cells}</tr>\n")
    };
    let body: String = rows.iter().map(|cells| row("td", &cells.each_ref().map(String::as_str))).collect();
    format!("<h2>{title}</h2><div class=\"scroll\"><table>{}{body}</table></div>\n", row("th", headings))
}

fn history(status: &Status, samples: &[Sample]) -> String {
    let times = || samples.iter().map(|sample| sample.unix_seconds);
    let (Some(start), Some(end)) = (times().min(), times().max()) else { return String::new() };
    let errors = samples.iter().filter(|sample| sample.new_errors > 0).map(|sample| sample.unix_seconds).collect();
    let timeline = Timeline { span: start..=end, errors };

    let mut html = format!("<h2>Worker {}: {}</h2>", status.worker, encode_text(&status.device));
    html += &match (timeline.errors.first(), timeline.errors.last()) {
        (Some(&first), Some(&last)) => format!(
            "<p class=\"alarm\">Errors began at {}; the last was at {}. Red lines mark them.</p>",
            local_time(first, TIME_FORMAT),
            local_time(last, TIME_FORMAT)
        ),
        _ => format!("<p>No errors since {}.</p>", local_time(start, TIME_FORMAT)),
    };
    let readings = |reading: fn(&Sample) -> Option<f64>| -> Vec<_> {
        samples.iter().filter_map(|sample| Some((sample.unix_seconds, reading(sample)?))).collect()
    };
    let running_total = |total: &mut f64, sample: &Sample| {
        *total += f64::from(sample.new_errors);
        Some((sample.unix_seconds, *total))
    };
    let plots = [
        ("Speed: microseconds per iteration", readings(|sample| sample.microseconds_per_step)),
        ("Round-off: the worst in each interval", readings(|s| s.microseconds_per_step.and(Some(s.roundoff.into())))),
        ("Errors so far", samples.iter().scan(0.0, running_total).collect()),
        ("Temperature in °C", readings(|sample| sample.celsius)),
    ];
    for (title, points) in plots.iter().filter(|(_, points)| !points.is_empty()) {
        html += &timeline.plot(title, points);
    }
    html + "\n"
}
