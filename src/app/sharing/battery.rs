//! Whether the computer is running on its battery.

use std::{env, fs};

use starship_battery::{Manager, State};

/// A computer that cannot tell is taken to be on the mains. Tests name a file in `PRPLL_BATTERY` that has the state.
pub fn is_in_use() -> bool {
    if let Some(stand_in) = env::var_os("PRPLL_BATTERY") {
        return fs::read_to_string(stand_in)
            .is_ok_and(|state| state.trim().parse().is_ok_and(|state: State| state == State::Discharging));
    }
    let batteries = Manager::new().and_then(|manager| manager.batteries());
    batteries.is_ok_and(|all| all.flatten().any(|battery| battery.state() == State::Discharging))
}
