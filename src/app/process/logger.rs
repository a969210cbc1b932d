//! Every message goes to the terminal and to its worker's log file, after the time, the worker and the exponent.

use std::cell::RefCell;
use std::fmt::Write as _;
use std::fs::OpenOptions;
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};

use indicatif::MultiProgress;
use log::{Level, LevelFilter, Log, Metadata, Record};

/// The progress bars, which messages must scroll past. They show only on a terminal.
pub static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// The log of threads that belong to no worker. It is unset in commands whose standard output is their answer.
static MAIN_LOG: OnceLock<PathBuf> = OnceLock::new();

/// The warnings about flags and devices, which come before it is known what the log is called.
static EARLY_WARNINGS: Mutex<String> = Mutex::new(String::new());

thread_local! {
    static CONTEXT: RefCell<LogContext> = RefCell::default();
}

/// What a thread's messages are about, and the file that they go to.
#[derive(Clone, Default)]
struct LogContext {
    /// The worker's number. A sole worker has none, so that its lines have just PRPLL's columns.
    worker: Option<usize>,
    file: Option<PathBuf>,
    exponent: Option<u32>,
}

struct Logger;

pub fn install() {
    if log::set_logger(&Logger).is_ok() {
        log::set_max_level(LevelFilter::Info);
    }
}

/// Keeps the warnings so far and all later messages in a file too. Those that are not warnings go to standard output.
pub fn start_log(file: PathBuf) {
    append(MAIN_LOG.get_or_init(|| file), &std::mem::take(&mut *early_warnings()));
}

fn early_warnings() -> MutexGuard<'static, String> {
    EARLY_WARNINGS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Opens the file each time, which lets the user rotate or delete the log during a run.
fn append(file: &Path, lines: &str) {
    let log = OpenOptions::new().create(true).append(true).open(file);
    let _ = log.and_then(|mut log| log.write_all(lines.as_bytes()));
}

pub fn log_as_worker(worker: Option<usize>, file: PathBuf) {
    CONTEXT.set(LogContext { worker, file: Some(file), exponent: None });
}

/// Runs `work` with the exponent at the head of this thread's messages.
pub fn about<T>(exponent: u32, work: impl FnOnce() -> T) -> T {
    let outer = CONTEXT.with_borrow_mut(|context| context.exponent.replace(exponent));
    let result = work();
    CONTEXT.with_borrow_mut(|context| context.exponent = outer);
    result
}

/// Wraps the work of another thread, so that its messages name the same worker and exponent as this one's.
pub fn inherit<T>(work: impl FnOnce() -> T + Send) -> impl FnOnce() -> T + Send {
    let context = CONTEXT.with_borrow(LogContext::clone);
    move || {
        CONTEXT.set(context);
        work()
    }
}

impl LogContext {
    fn line(&self, record: &Record) -> String {
        let mut line = chrono::Local::now().format("%Y%m%d %H:%M:%S ").to_string();
        if let Some(worker) = self.worker {
            let _ = write!(line, "[{worker}] ");
        }
        if let Some(exponent) = self.exponent {
            let _ = write!(line, "{exponent} ");
        }
        let label = match record.level() {
            Level::Error => "Error: ",
            Level::Warn => "Warning: ",
            _ => "",
        };
        format!("{line}{label}{}\n", record.args())
    }
}

impl Log for Logger {
    /// Keeps libraries silent, because the HTTP client would log addresses that hold the computer's credential.
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
    }

    /// Writes a message. A closed pipe or a full disk must not stop the work, so failures are ignored.
    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let context = CONTEXT.try_with(|context| context.borrow().clone()).unwrap_or_default();
        let line = context.line(record);
        let file = context.file.as_ref().or(MAIN_LOG.get());
        match file {
            Some(file) => append(file, &line),
            None if record.level() <= Level::Warn => early_warnings().push_str(&line),
            None => {}
        }
        let _ = BARS.suspend(|| {
            if file.is_some() && record.level() > Level::Warn {
                io::stdout().write_all(line.as_bytes())
            } else {
                io::stderr().write_all(line.as_bytes())
            }
        });
    }

    fn flush(&self) {}
}
