//! Times as people read them.

/// Writes a time as exactly as matters at its size: `00:00:42`, `06:05:00`, `1d 06:05`.
pub fn clock_time(seconds: f64) -> String {
    let seconds = seconds.round() as u64;
    let (days, hours, minutes) = (seconds / 86_400, seconds / 3600 % 24, seconds / 60 % 60);
    if days > 0 {
        format!("{days}d {hours:02}:{minutes:02}")
    } else {
        format!("{hours:02}:{minutes:02}:{:02}", seconds % 60)
    }
}

#[test]
fn clock_times() {
    assert_eq!([41.6, 21_900.0, 108_300.0].map(clock_time), ["00:00:42", "06:05:00", "1d 06:05"]);
}
