//! A Mersenne primality tester for GPUs. `docs/internals/architecture.md` describes the layers.

mod algo;
mod app;
mod checkpoint;
mod cli;
mod engine;
mod fft;
mod files;
mod gpu;
mod known_primes;
mod live;
mod math;
mod per_worker;
mod primenet;
mod stop;
mod task;
mod troubles;

use std::env;
use std::ops::ControlFlow;
use std::process::ExitCode;

use app::Exit;

/// Runs the program on this process's command line.
pub fn run() -> ExitCode {
    app::process::desktop::take_over_signals();
    app::process::logger::install();
    app::process::restart::remember_start();
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let exit = match cli::settings(&arguments) {
        Ok(ControlFlow::Continue(settings)) => app::run(&settings),
        Ok(ControlFlow::Break(exit)) => exit,
        Err(error) => {
            log::error!("{error:#}");
            Exit::BadInput
        }
    };
    if arguments.is_empty() && exit != Exit::Stopped {
        app::process::desktop::keep_window_open();
    }
    exit.into()
}
