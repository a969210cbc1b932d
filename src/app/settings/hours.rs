//! `-hours`: the times of the week at which the workers work. They go by the wall clock, also when that is changed.

use std::str::FromStr;
use std::sync::Arc;

use chrono::{DateTime, Datelike, Local, NaiveDateTime, Timelike, Weekday};

const DAY: usize = 24 * 60;
const WEEK: usize = 7 * DAY;
const EXAMPLE: &str = "write for example 22:00-07:00, or Mon-Fri 18:00-08:00 Sat,Sun";

#[derive(Clone, Debug, PartialEq)]
pub struct Hours {
    /// The text that the user gave.
    pub text: String,
    /// Whether work is allowed in each minute of the week, from the start of Monday.
    minutes: Arc<[bool]>,
}

impl Hours {
    pub fn allows_now(&self) -> bool {
        self.minutes[minute_of_week(Local::now().naive_local())]
    }

    /// The mean number of working hours in a day.
    pub fn per_day(&self) -> f64 {
        self.minutes.iter().filter(|&&allowed| allowed).count() as f64 / (7.0 * 60.0)
    }

    /// The Unix time at which work of this many seconds ends, if it is taken up at `start`.
    pub fn end_of_work(&self, start: i64, seconds: f64) -> i64 {
        let local = |time| DateTime::from_timestamp(time, 0).unwrap_or_default().with_timezone(&Local).naive_local();
        self.end_by_clock(start, seconds, local)
    }

    fn end_by_clock(&self, start: i64, seconds: f64, clock: impl Fn(i64) -> NaiveDateTime) -> i64 {
        /// Clocks are changed only at multiples of half an hour, so they need not be read more often.
        const STEP: i64 = 30 * 60;
        /// Beyond a year, the mean is as good as the exact hours.
        const EXACT_FOR: i64 = 366 * 24 * 3600;
        let (mut now, mut left) = (start, seconds.ceil() as i64);
        while left > 0 && now - start < EXACT_FOR {
            let (mut minute, next_reading) = (minute_of_week(clock(now)), now + STEP - now.rem_euclid(STEP));
            while left > 0 && now < next_reading {
                let mut span = 60 - now.rem_euclid(60);
                if self.minutes[minute % WEEK] {
                    span = span.min(left);
                    left -= span;
                }
                (now, minute) = (now + span, minute + 1);
            }
        }
        now.saturating_add((left as f64 * 24.0 / self.per_day()) as i64)
    }
}

/// Reads groups of days and times. Times without days hold for every day, and days without times for the whole day.
/// A span that crosses midnight belongs to the day on which it begins.
impl FromStr for Hours {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut minutes = vec![false; WEEK];
        let tidy = text.replace('–', "-").split_whitespace().collect::<Vec<_>>().join(" ");
        let tidy = tidy.replace(" -", "-").replace("- ", "-").replace(", ", ",").replace(" ,", ",");
        for part in tidy.split(';').map(str::trim).filter(|part| !part.is_empty()) {
            for (days, spans) in groups(part)? {
                let days = if days.is_empty() { (0..7).collect() } else { days };
                let spans = if spans.is_empty() { vec![(0, DAY)] } else { spans };
                for (day, &(start, end)) in days.iter().flat_map(|day| spans.iter().map(move |span| (day, span))) {
                    (start..end).for_each(|minute| minutes[(day * DAY + minute) % WEEK] = true);
                }
            }
        }
        if minutes.contains(&true) { Ok(Self { text: tidy, minutes: minutes.into() }) } else { Err(EXAMPLE.into()) }
    }
}

/// Days from 0 for Monday, and spans in minutes from the start of the day.
type Group = (Vec<usize>, Vec<(usize, usize)>);

fn groups(text: &str) -> Result<Vec<Group>, String> {
    let mut groups = vec![Group::default()];
    for word in text.split(' ') {
        for (index, item) in word.split(',').enumerate() {
            let (days, spans) = groups.last_mut().expect("there is always a group");
            if item.starts_with(|first: char| first.is_ascii_digit()) {
                spans.push(span(item).ok_or_else(|| format!("{item} is not a span of time; {EXAMPLE}"))?);
                continue;
            }
            let more = weekdays(item).ok_or_else(|| format!("\"{item}\" is neither days nor times; {EXAMPLE}"))?;
            if !spans.is_empty() {
                groups.push((more, Vec::new()));
            } else if index == 0 && !days.is_empty() {
                return Err(format!(
                    "put a comma before {item} if it shares its times, and a semicolon if it does not"
                ));
            } else {
                days.extend(more);
            }
        }
    }
    Ok(groups)
}

fn weekdays(text: &str) -> Option<Vec<usize>> {
    let number = |name: &str| name.parse::<Weekday>().ok().map(|day| day.num_days_from_monday() as usize);
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let (first, last) = (number(first)?, number(last)?);
    Some((0..=(last + 7 - first) % 7).map(|offset| (first + offset) % 7).collect())
}

/// A span from a time to the same time could mean all day or never, so it is refused.
fn span(text: &str) -> Option<(usize, usize)> {
    let minute = |time: &str| {
        let (hour, minute) = time.split_once(':').unwrap_or((time, "00"));
        let (hour, minute): (u8, u8) = (hour.parse().ok()?, minute.parse().ok().filter(|_| minute.len() == 2)?);
        Some(60 * usize::from(hour) + usize::from(minute)).filter(|&total| minute < 60 && total <= DAY)
    };
    let (start, end) = text.split_once('-')?;
    let (start, end) = (minute(start).filter(|&start| start < DAY)?, minute(end)?);
    (start != end).then_some((start, if end < start { end + DAY } else { end }))
}

fn minute_of_week(time: NaiveDateTime) -> usize {
    time.weekday().num_days_from_monday() as usize * DAY + (time.hour() * 60 + time.minute()) as usize
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The start of Monday, 2026-03-23, in UTC.
    const MONDAY: i64 = 1_774_224_000;
    const HOUR: i64 = 3600;

    fn utc(time: i64) -> NaiveDateTime {
        DateTime::from_timestamp(time, 0).unwrap().naive_utc()
    }

    fn hours(text: &str) -> Hours {
        text.parse().unwrap()
    }

    #[test]
    fn a_night_belongs_to_the_day_on_which_it_begins() {
        let nights = hours("mon-FRIDAY 22:00-07:00 Sun");
        let allows = |day: usize, hour: usize| nights.minutes[day * DAY + hour * 60];
        assert!(allows(0, 22) && allows(1, 6) && allows(5, 6) && allows(6, 12));
        assert!(!allows(0, 6) && !allows(1, 7) && !allows(5, 22));
        assert_eq!(nights.per_day(), (5.0 * 9.0 + 24.0) / 7.0);
        for same in ["Sun; Mon,Tue, Wed-Fri 22 – 7", "Mon-Fri 22:00-7:00,Sun 0:00-24:00"] {
            assert_eq!(hours(same).minutes, nights.minutes, "{same}");
        }
    }

    #[test]
    fn doubtful_hours_are_refused() {
        for text in
            ["", ";", "22:00", "7-7", "22:60-7", "25-3", "24-1", "22:0-7", "10pm-7am", "Mo 1-2", "Sat Sun 1-2", "1-2,"]
        {
            assert!(text.parse::<Hours>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_night_in_which_the_clock_changes_is_an_hour_shorter_or_longer() {
        let (saturday_noon, change) = (MONDAY + 5 * 24 * HOUR + 12 * HOUR, MONDAY + 6 * 24 * HOUR + 2 * HOUR);
        for (shift, night) in [(HOUR, 8), (-HOUR, 10)] {
            let clock = |time| utc(if time < change { time } else { time + shift });
            let end = |seconds: i64| clock(hours("22:00-07:00").end_by_clock(saturday_noon, seconds as f64, clock));
            assert_eq!(end(night * HOUR).to_string(), "2026-03-29 07:00:00");
            assert_eq!(end(night * HOUR + 1).to_string(), "2026-03-29 22:00:01");
        }
    }

    proptest! {
        #![proptest_config(crate::files::testing::seeded())]

        #[test]
        fn a_weeks_hours_of_work_end_within_a_week(start in 0..24usize, length in 1..24usize, from in 0..7 * 24 * HOUR) {
            let hours = hours(&format!("Tue-Sat {start}:15-{}:15", (start + length) % 24));
            let weekly = (5 * length) as f64 * 3600.0;
            prop_assert!(hours.end_by_clock(MONDAY + from, weekly, utc) <= MONDAY + from + 7 * 24 * HOUR);
            prop_assert!(hours.end_by_clock(MONDAY + from, weekly + 1.0, utc) > MONDAY + from + 7 * 24 * HOUR);
        }

        #[test]
        fn no_text_makes_it_panic(text in "[-0-9:;, MonSat–é]{0,20}") {
            prop_assert!(text.parse::<Hours>().map_or(true, |hours| hours.per_day() > 0.0));
        }
    }
}
