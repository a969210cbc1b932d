//! What an error means and what is done about it. Workers, jobs and commands ask here, and never look at its type.

use std::io;

use crate::algo::Halt;
use crate::app::engines::{MissingDevice, Refusal};
use crate::app::process::exit::Exit;
use crate::engine::EngineError;
use crate::files::archive::CannotMove;
use crate::files::{FolderInUse, NoUsableSave};
use crate::stop::Stopped;

/// The cause of an error, as far as it matters for what happens next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// A stop was requested, or `-iters` was reached.
    Stopped,
    /// The user has to correct a flag, a work line or a file.
    BadInput,
    /// The state that a job resumed from has been shown to be wrong, in a way that no engine's fault explains.
    BadSave,
    /// The engine answers, but its answers cannot be trusted.
    UnreliableEngine,
    /// The device failed or hung.
    DeviceLost,
    /// The driver failed, and refuses all further work of this process.
    DriverLost,
    DeviceOutOfMemory,
    /// A file could not be read or written. That says nothing about its content.
    Disk,
    FolderInUse,
    Other,
}

/// The first thing to try after a failure. When that has been tried often enough, the worker ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    OlderSave,
    SaferEngine,
    NewEngine,
    NewProcess,
    WaitForDisk,
    /// The line stays in the work file, and the worker takes the next one.
    SkipTask,
    EndWorker,
}

impl Failure {
    pub fn of(error: &anyhow::Error) -> Self {
        match (error.downcast_ref(), error.downcast_ref()) {
            (Some(Halt::BadSave(_)), _) => Self::BadSave,
            (Some(Halt::Unreliable(_)), _) => Self::UnreliableEngine,
            (_, Some(EngineError::Device(_))) => Self::DeviceLost,
            (_, Some(EngineError::NeedsNewProcess(_))) => Self::DriverLost,
            (_, Some(EngineError::OutOfMemory)) => Self::DeviceOutOfMemory,
            _ if error.is::<Stopped>() => Self::Stopped,
            _ if error.is::<Refusal>() || error.is::<NoUsableSave>() || error.is::<CannotMove>() => Self::BadInput,
            _ if error.is::<MissingDevice>() => Self::DeviceLost,
            _ if error.is::<FolderInUse>() => Self::FolderInUse,
            _ if error.chain().any(|cause| cause.is::<io::Error>()) => Self::Disk,
            _ => Self::Other,
        }
    }

    pub fn remedy(self) -> Remedy {
        match self {
            Self::BadSave => Remedy::OlderSave,
            Self::UnreliableEngine => Remedy::SaferEngine,
            Self::DeviceLost => Remedy::NewEngine,
            Self::DriverLost => Remedy::NewProcess,
            Self::Disk => Remedy::WaitForDisk,
            Self::BadInput | Self::Other => Remedy::SkipTask,
            Self::Stopped | Self::DeviceOutOfMemory | Self::FolderInUse => Remedy::EndWorker,
        }
    }

    /// The exit code if no remedy has helped.
    pub fn exit(self) -> Exit {
        match self {
            Self::Stopped => Exit::Stopped,
            Self::BadInput => Exit::BadInput,
            Self::UnreliableEngine | Self::DeviceLost | Self::DriverLost | Self::DeviceOutOfMemory => {
                Exit::DeviceFailed
            }
            Self::Disk => Exit::DiskFailed,
            Self::FolderInUse => Exit::FolderInUse,
            Self::BadSave | Self::Other => Exit::Failed,
        }
    }
}

/// Tells the user of an error that ends a worker or a command, and gives its exit code.
pub fn report(error: &anyhow::Error) -> Exit {
    let failure = Failure::of(error);
    if failure != Failure::Stopped {
        log::error!("{error:#}");
    }
    failure.exit()
}

/// Marks an error as one that the user's input caused.
pub fn bad_input(error: anyhow::Error) -> anyhow::Error {
    Refusal(format!("{error:#}")).into()
}
