//! The flags of the built-in PrimeNet client.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Args, value_parser};

use super::values;
use crate::live::Live;
use crate::per_worker::PerWorker;
use crate::primenet::{Errand, Selection, Server, Settings, Wishes};

/// PrimeNet's numbers for the kinds of work that we can do.
const WORK_PREFERENCES: [u32; 15] = [4, 100, 101, 102, 104, 106, 150, 151, 152, 153, 154, 155, 156, 160, 161];
const SHORTEST_OFFICIAL_CHECK_IN: Duration = Duration::from_secs(30 * 60);
const LONGEST_TIME: Duration = Duration::from_secs(7 * 24 * 60 * 60);

#[derive(Args, Debug)]
#[command(next_help_heading = "PrimeNet")]
pub struct PrimenetFlags {
    /// Get work from PrimeNet, and send it progress, results and proofs; needs -user
    #[arg(long)]
    primenet: bool,
    /// The kind of work: 150 first PRP tests, 151 PRP double checks, 101 LL double checks, 4 P-1, ... [at first: 150]
    #[arg(long = "workPref", value_name = "N,...", value_parser = |text: &str| PerWorker::parse(text, work_preference))]
    work_preference: Option<PerWorker<u32>>,
    /// Days of work to keep queued; with 0, finish the queue and exit [at first: 3]
    #[arg(long, value_name = "D", value_parser = days)]
    days: Option<f64>,
    /// Take no assignment below this exponent
    #[arg(long = "minExp", value_name = "E", value_parser = values::exponent)]
    min_exponent: Option<u32>,
    /// Take no assignment above this exponent
    #[arg(long = "maxExp", value_name = "E", value_parser = values::exponent)]
    max_exponent: Option<u32>,
    /// Also take Cert work, for up to this share of the time
    #[arg(long = "certWork", value_name = "PERCENT", num_args = 0..=1, default_missing_value = "10")]
    #[arg(value_parser = value_parser!(u32).range(0..=100))]
    cert_share: Option<u32>,
    /// The most bytes a second for uploading proofs, such as 500K
    #[arg(long = "uploadRate", value_name = "SIZE", value_parser = upload_rate)]
    upload_rate: Option<u64>,
    /// The time between progress reports
    #[arg(long = "checkIn", value_name = "TIME", default_value = "1h", value_parser = values::duration)]
    check_in: Duration,
    /// Give back the assignments for an exponent, or "all" that have not begun, and exit
    #[arg(long, value_name = "E", value_parser = selection, group = "action")]
    unreserve: Option<Selection>,
    /// Offer the results for an exponent, or "all", that PrimeNet has not accepted once more, and exit
    #[arg(long, value_name = "E", value_parser = selection, group = "action")]
    resend: Option<Selection>,
    /// Use this server in place of mersenne.org
    #[arg(long, value_name = "URL")]
    server: Option<Server>,
    /// How long to wait for the server's reply
    #[arg(long = "serverTimeout", value_name = "TIME", default_value = "3m", value_parser = values::duration)]
    timeout: Duration,
}

impl PrimenetFlags {
    /// None unless the user has asked for PrimeNet.
    pub fn settle(self, user: Option<&str>, computer: Option<&str>, keep_proofs: bool) -> Result<Option<Settings>> {
        let errand = self.unreserve.map(Errand::GiveBack).or(self.resend.map(Errand::Resend));
        if !self.primenet && errand.is_none() {
            return Ok(None);
        }
        let user = user.context("PrimeNet needs your user name; add -user NAME, or -user ANONYMOUS")?;
        let server = self.server.unwrap_or(Server::Official);
        let is_considerate = server != Server::Official || self.check_in >= SHORTEST_OFFICIAL_CHECK_IN;
        ensure!(is_considerate, "-checkIn must be at least 30m, to spare PrimeNet");
        ensure!(self.check_in.max(self.timeout) <= LONGEST_TIME, "-checkIn and -serverTimeout must be at most 7days");
        ensure!(self.max_exponent.is_none() || self.min_exponent <= self.max_exponent, "-minExp is above -maxExp");
        Ok(Some(Settings {
            server,
            user: name("-user", user)?,
            computer: computer.map(|computer| name("-cpu", computer)).transpose()?,
            wishes: Live::new(Wishes {
                work_preference: PerWorker(
                    self.work_preference.unwrap_or_default().0.into_iter().map(without_shift).collect(),
                ),
                days_of_work: self.days,
                min_exponent: self.min_exponent,
                max_exponent: self.max_exponent,
                cert_share: self.cert_share.filter(|&share| share > 0),
                upload_rate: self.upload_rate,
            }),
            check_in: self.check_in,
            timeout: self.timeout,
            keep_proofs,
            errand,
        }))
    }
}

/// The preference 156 asks for PRP double checks with a shift, which our PRP test does not have.
fn without_shift(preference: u32) -> u32 {
    if preference != 156 {
        return preference;
    }
    log::warn!("-workPref 156 needs a PRP test with a shift, so 155 is asked for: the same work without one");
    155
}

fn name(flag: &str, name: &str) -> Result<String> {
    check_name(name).map(str::to_owned).map_err(|why| anyhow!("{why}; change {flag}"))
}

pub fn check_name(name: &str) -> Result<&str> {
    let fits = (1..=20).contains(&name.len()) && name.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    ensure!(fits, "PrimeNet takes names of 1 to 20 ASCII characters");
    Ok(name)
}

fn work_preference(text: &str) -> Result<u32, String> {
    let preference = text.parse().ok().filter(|preference| WORK_PREFERENCES.contains(preference));
    preference.ok_or_else(|| format!("give one of {WORK_PREFERENCES:?}"))
}

fn upload_rate(text: &str) -> Result<u64, String> {
    let rate = values::disk_space(text.trim_end_matches("/s"))?;
    if rate >= 1 << 10 { Ok(rate) } else { Err("give at least 1K".into()) }
}

fn days(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|days| (0.0..=90.0).contains(days)).ok_or("give a number from 0 to 90, such as 1.5")
}

pub fn selection(text: &str) -> Result<Selection, String> {
    if text.eq_ignore_ascii_case("all") { Ok(Selection::All) } else { values::exponent(text).map(Selection::Exponent) }
}

#[test]
fn the_official_server_is_spared_and_never_used_unasked() {
    let settle = |line: &str| {
        let words: Vec<_> = line.split(' ').map(Into::into).collect();
        super::dashes::parse(&words)?.primenet.settle(Some("ada"), None, false)
    };
    assert!(settle("-days 2 -certWork").unwrap().is_none());
    assert_eq!(settle("-primenet -certWork").unwrap().unwrap().wishes.get().cert_share, Some(10));
    for line in ["-primenet -checkIn 29m", "-workPref 2", "-days nan", "-server mersenne", "-unreserve some"] {
        assert!(settle(line).is_err(), "{line}");
    }
}
