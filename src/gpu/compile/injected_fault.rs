//! Makes the driver fail on purpose, to test the recovery from that. Plans with `NO_ASM` are spared, as the safer ones are.

use std::sync::LazyLock;

use crate::engine::EngineError;
use crate::gpu::{Knob, Plan};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DriverFault {
    /// The compiler takes its process down.
    Crash,
    /// The compiler's process is ended, as by the system or the user.
    Kill,
    /// The compiler never returns.
    Hang,
    /// The known-answer test meets an error that needs a new process.
    Fatal,
}

static INJECTED: LazyLock<Option<DriverFault>> =
    LazyLock::new(|| match std::env::var("PRPLL_DRIVER_FAULT").ok()?.as_str() {
        "crash" => Some(DriverFault::Crash),
        "kill" => Some(DriverFault::Kill),
        "hang" => Some(DriverFault::Hang),
        "fatal" => Some(DriverFault::Fatal),
        _ => None,
    });

impl DriverFault {
    pub fn of(plan: &Plan) -> Option<Self> {
        INJECTED.filter(|_| plan.knobs.get(Knob::NoAsm) != Some(1))
    }

    pub(in crate::gpu) fn strike_compiler(plan: &Plan) {
        match Self::of(plan) {
            Some(Self::Crash) => std::process::abort(),
            // This is the code with which Windows' Task Manager ends a process.
            Some(Self::Kill) => std::process::exit(1),
            Some(Self::Hang) => loop {
                std::thread::park();
            },
            _ => {}
        }
    }

    pub(in crate::gpu) fn strike_test(plan: &Plan) -> Result<(), EngineError> {
        match Self::of(plan) {
            Some(Self::Fatal) => Err(EngineError::NeedsNewProcess("an injected fatal error".into())),
            _ => Ok(()),
        }
    }
}
