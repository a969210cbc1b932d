//! `-reclaim`: lists the lines that workers have drawn from a pool, and gives back those of a computer that has died.

use std::path::Path;

use anyhow::{Context, Result, anyhow};

use crate::app::failure::bad_input;
use crate::app::process::exit::Exit;
use crate::app::process::output::answer;
use crate::files::{Folder, Loan, Loans};

/// `which` is an exponent or a computer's name.
pub fn run(pool: &Path, which: Option<&str>) -> Result<Exit> {
    let loans = Loans::new(pool);
    let mut open = loans.list()?;
    let Some(which) = which else {
        let rows: String = open.iter().map(describe).collect();
        return answer(if open.is_empty() { "No worker has a line of this pool.\n" } else { &rows });
    };
    let exponent = which.trim_start_matches(['M', 'm']).parse().ok();
    open.retain(|loan| Some(loan.exponent) == exponent || loan.computer.eq_ignore_ascii_case(which));
    if open.is_empty() {
        return Err(bad_input(anyhow!(
            "no drawn line has the exponent or computer {which}; -reclaim alone lists them"
        )));
    }
    for loan in &open {
        // Only on this computer can it be seen whether the worker is still alive.
        let lock = loan.local_folder().map(Folder::lock).transpose();
        let _lock = lock.with_context(|| format!("M{} is not given back", loan.exponent))?;
        loans.give_back(loan)?;
        answer(&format!("Given back: {}", describe(loan)))?;
    }
    Ok(Exit::Finished)
}

fn describe(loan: &Loan) -> String {
    let time = chrono::DateTime::from_timestamp(loan.unix_seconds, 0).unwrap_or_default().with_timezone(&chrono::Local);
    let (time, file) = (time.format("%Y-%m-%d %H:%M"), loan.work_file.display());
    format!("M{}, drawn at {time} by {} into {file}\n", loan.exponent, loan.computer)
}
