//! The flags that share the computer with its owner.

use clap::Args;

use crate::app::settings::SharingSettings;

#[derive(Args, Debug)]
#[command(
    next_help_heading = "Sharing the card (also: pause.txt pauses, finish.txt ends after the task, stop.txt stops)"
)]
pub struct SharingFlags {
    /// Save and give the card back while one of these programs runs
    #[arg(long = "pauseWhile", value_name = "NAME,...")]
    pause_while: Vec<String>,
    /// Keep the card busy for only this share of the time
    #[arg(long, value_name = "PERCENT", default_value = "100", value_parser = percent)]
    throttle: u32,
    /// Slow down to keep the card at this temperature, where it has a sensor
    #[arg(long = "maxTemp", value_name = "CELSIUS", value_parser = celsius)]
    max_celsius: Option<u32>,
}

impl SharingFlags {
    pub fn settle(self) -> SharingSettings {
        let names = self.pause_while.iter().flat_map(|list| list.split(',')).map(str::trim);
        SharingSettings {
            pause_while: names.filter(|name| !name.is_empty()).map(str::to_owned).collect(),
            share_of_time: f64::from(self.throttle) / 100.0,
            max_celsius: self.max_celsius.map(f64::from),
        }
    }
}

fn percent(text: &str) -> Result<u32, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|number| (1..=100).contains(number)).ok_or("give a whole number from 1 to 100")
}

fn celsius(text: &str) -> Result<u32, &'static str> {
    let number = text.trim_end_matches(['C', 'c', '°']).parse().ok();
    number.filter(|number| (30..=120).contains(number)).ok_or("give whole degrees Celsius, from 30 to 120")
}
