//! Questions at a terminal. Each shows the answer that Enter gives.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result, bail, ensure};

pub fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// Lists the options by number, and gives the index of the chosen one.
pub fn choose(question: &str, options: &[&str], usual: usize) -> Result<usize> {
    println!();
    options.iter().zip(1..).for_each(|(option, number)| println!("  {number}  {option}"));
    ask(question, &(usual + 1).to_string(), |text| {
        let index = text.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
        index.filter(|&index| index < options.len()).with_context(|| format!("give a number up to {}", options.len()))
    })
}

pub fn confirm(question: &str, usual: bool) -> Result<bool> {
    ask(&format!("{question} (yes or no)"), if usual { "yes" } else { "no" }, |text| match &*text.to_lowercase() {
        "y" | "yes" => Ok(true),
        "n" | "no" => Ok(false),
        _ => bail!("answer yes or no"),
    })
}

/// Asks until `read` accepts the answer.
pub fn ask<T>(question: &str, usual: &str, read: impl Fn(&str) -> Result<T>) -> Result<T> {
    loop {
        print!("{question} [{usual}]: ");
        io::stdout().flush()?;
        let mut line = String::new();
        ensure!(io::stdin().read_line(&mut line)? > 0, "the input ended before the setup did");
        match read(Some(line.trim()).filter(|text| !text.is_empty()).unwrap_or(usual)) {
            Ok(answer) => return Ok(answer),
            Err(error) => println!("Sorry: {error}."),
        }
    }
}
