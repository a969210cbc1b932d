//! What is said of a new Mersenne prime, and the reminders that keep it from being overlooked.

use std::thread;
use std::time::Duration;

use crate::app::events::{Events, Occasion};
use crate::app::process::logger;
use crate::app::settings::work_folder;
use crate::files::Discovery;

const REMINDER_GAP: Duration = Duration::from_secs(6 * 3600);

/// One sentence that says what has been found, and whether it is confirmed.
pub fn headline(discovery: &Discovery) -> String {
    let exponent = discovery.exponent;
    let found = discovery.first_test().map(|test| format!(" in the {} test of {} UTC", test.test, test.timestamp));
    let found = found.unwrap_or_default();
    match discovery.confirmation().map(|test| test.is_prime) {
        None => format!("NEW MERSENNE PRIME: M{exponent} has tested prime{found}, and is not confirmed yet."),
        Some(true) => format!("NEW MERSENNE PRIME: M{exponent} has tested prime{found}, and -confirm agrees."),
        Some(false) => format!("M{exponent} has tested prime{found}, but -confirm has found it COMPOSITE."),
    }
}

/// The headline, and what the finder is to do.
pub fn message(discovery: &Discovery) -> Vec<String> {
    let exponent = discovery.exponent;
    let for_gimps = "Send the result to PrimeNet, if no client does, and write to GIMPS's organisers. GIMPS asks you \
                     to tell nobody else until it has had the prime verified and has announced it.";
    let keep = format!(
        "Back up the whole work folder. prime-{exponent}/ gets a save from shortly before the end, which the \
         verifiers will ask for, and the proof if there is one."
    );
    let advice = match discovery.confirmation().map(|test| test.is_prime) {
        None => vec![
            for_gimps.into(),
            keep,
            format!("To confirm it, stop any prpll that works in this folder and run: prpll -confirm {exponent}"),
        ],
        Some(true) => vec![for_gimps.into(), keep],
        Some(false) => {
            vec![
                "One of the two tests is wrong. Run prpll -selftest, and tell GIMPS if it has the first result.".into(),
            ]
        }
    };
    [vec![headline(discovery)], advice].concat()
}

pub fn announce(discovery: &Discovery, events: &Events, occasion: Occasion) {
    let lines = message(discovery);
    logger::about(discovery.exponent, || lines.iter().for_each(|line| log::info!("{line}")));
    // A prime that has been refuted is no reason to wake anyone again.
    if discovery.confirmation().is_none_or(|test| test.is_prime) {
        events.new_prime(discovery.exponent, &lines.join(" "), occasion);
    }
}

/// Announces the folder's new primes now, and again and again for as long as the process runs.
pub fn start_reminders(events: &Events) {
    let events = events.clone();
    let remind = move || Discovery::all(work_folder()).iter().for_each(|it| announce(it, &events, Occasion::Reminder));
    remind();
    thread::spawn(move || {
        loop {
            thread::sleep(REMINDER_GAP);
            remind();
        }
    });
}

/// Logs each new prime in one line. This follows every result, so that no later work pushes a prime out of sight.
pub fn log_headlines() {
    for discovery in Discovery::all(work_folder()) {
        logger::about(discovery.exponent, || log::info!("{} See prpll -status.", headline(&discovery)));
    }
}
