//! The answers of commands, which go to standard output without the log's columns.

use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};

use super::exit::Exit;

/// Prints a command's answer. A reader that has gone, as `head` does, is no error.
pub fn answer(text: &str) -> Result<Exit> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context("cannot write the output"),
        _ => Ok(Exit::Finished),
    }
}
