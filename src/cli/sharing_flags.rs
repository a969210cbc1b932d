//! The flags that share the computer with its owner.

use anyhow::{Result, anyhow};
use clap::{ArgAction, Args};

use crate::app::settings::SharingSettings;
use crate::per_worker::PerWorker;

#[derive(Args, Debug)]
#[command(
    next_help_heading = "Sharing the card (also: pause.txt pauses, finish.txt ends after the task, stop.txt stops)"
)]
pub struct SharingFlags {
    /// Save and give the card back while one of these programs runs; * and ? are wildcards
    #[arg(long = "pauseWhile", value_name = "NAME,...")]
    pause_while: Vec<String>,
    /// Work only at these times, such as 22:00-07:00, or Mon-Fri 18:00-08:00 Sat,Sun
    #[arg(long, value_name = "TIMES", num_args = 1.., action = ArgAction::Set)]
    hours: Option<Vec<String>>,
    /// Go on working while a laptop runs on its battery
    #[arg(long = "onBattery")]
    on_battery: bool,
    /// Keep the card busy for only this share of the time; a list has a value for each card or worker
    #[arg(long, value_name = "PERCENT,...", value_parser = |text: &str| PerWorker::parse(text, share))]
    throttle: Option<PerWorker<f64>>,
    /// Slow down to keep the card at this temperature, where it has a sensor
    #[arg(long = "maxTemp", value_name = "CELSIUS,...", value_parser = |text: &str| PerWorker::parse(text, celsius))]
    max_celsius: Option<PerWorker<f64>>,
}

impl SharingFlags {
    pub fn settle(self) -> Result<SharingSettings> {
        let names = self.pause_while.iter().flat_map(|list| list.split(',')).map(str::trim);
        let hours = self.hours.map(|words| words.join(" ").parse()).transpose();
        Ok(SharingSettings {
            pause_while: names.filter(|name| !name.is_empty()).map(str::to_owned).collect(),
            hours: hours.map_err(|why| anyhow!("-hours: {why}"))?,
            works_on_battery: self.on_battery,
            share_of_time: self.throttle.unwrap_or_default(),
            max_celsius: self.max_celsius.unwrap_or_default(),
        })
    }
}

fn share(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse::<u8>().ok().filter(|number| (1..=100).contains(number));
    number.map(|number| f64::from(number) / 100.0).ok_or("give a whole number from 1 to 100")
}

fn celsius(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches(['C', 'c', '°']).parse::<u8>().ok();
    number
        .filter(|number| (30..=120).contains(number))
        .map(f64::from)
        .ok_or("give whole degrees Celsius, from 30 to 120")
}
