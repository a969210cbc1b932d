//! A work folder, and runs of the binary in it.

use std::env;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

/// `tools/test-windows` sets the variable to a script that runs the Windows build.
static BINARY: LazyLock<String> =
    LazyLock::new(|| env::var("PRPLL_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_prpll").into()));
/// Only there to end a test that hangs.
const DEADLINE: Duration = Duration::from_secs(600);

/// An assignment ID that no server has issued.
pub const AID: &str = "0123456789ABCDEF0123456789ABCDEF";
/// P-1 of M20021 with these bounds finds the factor 24769300487 in stage 2.
pub const FACTORED: &str = "1,2,20021,-1,30,5000";

/// Flags with which a PRP of M2000003, which runs for far longer than any test, shows its speed and stops quickly.
pub const NIMBLE: &str = "-proof 0 -block 10 -log 10";

pub struct Folder(TempDir);

impl Folder {
    /// Its `config.txt` asks for the exact engine, which starts at once.
    pub fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("config.txt", "-engine cpu\n");
        folder
    }

    /// Its `config.txt` asks for device 0, and for no engine.
    pub fn on_device_0() -> Self {
        let folder = Self::new();
        folder.write("config.txt", "-d 0\n");
        folder
    }

    pub fn with_work(lines: &str) -> Self {
        let folder = Self::new();
        folder.write("worktodo.txt", lines);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let (path, draft) = (self.path(name), self.path("draft"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&draft, content).unwrap();
        fs::rename(draft, path).unwrap();
    }

    /// Copies a file, or all that is in a folder, to this name.
    pub fn copy_in(&self, source: &Path, name: &str) {
        let Ok(entries) = fs::read_dir(source) else { return self.write(name, fs::read(source).unwrap()) };
        for entry in entries.map(Result::unwrap) {
            self.copy_in(&entry.path(), Path::new(name).join(entry.file_name()).to_str().unwrap());
        }
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// The files in a subfolder whose names have this ending, in order, as names for the other methods.
    pub fn list(&self, subfolder: &str, ending: &str) -> Vec<String> {
        let name = |entry: fs::DirEntry| Path::new(subfolder).join(entry.file_name()).to_str().unwrap().to_owned();
        let entries = fs::read_dir(self.path(subfolder)).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.map(name).filter(|name| name.ends_with(ending)).collect();
        names.sort();
        names
    }

    pub fn flip_a_bit(&self, name: &str) {
        let mut bytes = fs::read(self.path(name)).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 4;
        self.write(name, bytes);
    }

    /// The answer of `-status -format json`.
    pub fn status(&self) -> Value {
        serde_json::from_slice(&self.command("-status -format json").output().unwrap().stdout).unwrap()
    }

    /// Adds flags to `config.txt`, where they win over the earlier ones.
    pub fn configure(&self, flags: &str) {
        self.write("config.txt", format!("{}\n{flags}\n", self.read("config.txt")));
    }

    pub fn json_lines(&self, name: &str) -> Vec<Value> {
        self.read(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Those of all workers.
    pub fn results(&self) -> Vec<Value> {
        let files = self.list("", ".txt").into_iter().filter(|name| name.starts_with("results"));
        files.flat_map(|name| self.json_lines(&name)).collect()
    }

    #[track_caller]
    pub fn only_result(&self) -> Value {
        let mut results = self.results();
        assert_eq!(results.len(), 1, "{results:?}");
        results.remove(0)
    }

    /// `flags` are split at blanks.
    pub fn command(&self, flags: &str) -> Command {
        self.command_under(&[], flags)
    }

    /// The binary, started by a wrapper such as `nohup`.
    pub fn command_under(&self, wrapper: &[&str], flags: &str) -> Command {
        let mut words = wrapper.iter().copied().chain([BINARY.as_str()]).chain(flags.split_whitespace());
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(self.0.path()).env_remove("PRPLL_FAULTS").stdin(Stdio::null());
        command.env("PRPLL_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("kernel-cache"));
        // The tests must not pause on a laptop that has been unplugged.
        command.env("PRPLL_BATTERY", self.path("battery"));
        command
    }

    pub fn start(&self, flags: &str) -> Run {
        Run::start(self.command(flags))
    }

    pub fn start_with_faults(&self, faults: &str, flags: &str) -> Run {
        let mut command = self.command(flags);
        command.env("PRPLL_FAULTS", faults);
        Run::start(command)
    }

    /// Runs to the end, which must come with this exit code.
    #[track_caller]
    pub fn run(&self, flags: &str, code: i32) -> Output {
        self.start(flags).ends_with(code)
    }
}

/// A running process. It is killed when dropped.
pub struct Run {
    child: Child,
    lines: Receiver<String>,
    seen: String,
}

impl Run {
    pub fn start(mut command: Command) -> Self {
        let (reader, writer) = std::io::pipe().unwrap();
        let child = command.stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            BufReader::new(reader).lines().try_for_each(|line| sender.send(with_slashes(line.unwrap())))
        });
        Self { child, lines, seen: String::new() }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Reads on to the next line that has this text.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        assert!(self.read_until(|line| line.contains(text)), "it ended without saying {text:?}:\n{}", self.seen);
    }

    /// Reads on until the first check has passed.
    #[track_caller]
    pub fn wait_for_progress(&mut self) {
        self.wait_for("us/it");
    }

    #[cfg(target_os = "linux")]
    pub fn signal(&self, name: &str) {
        assert!(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.id())]).status().unwrap().success());
    }

    #[track_caller]
    pub fn ends_with(mut self, code: i32) -> Output {
        self.read_until(|_| false);
        assert_eq!(self.child.wait().unwrap().code(), Some(code), "{}", self.seen);
        assert!(!self.seen.contains("panicked"), "{}", self.seen);
        Output(std::mem::take(&mut self.seen))
    }

    /// Says whether it had to be killed. If it ended by itself, it must have succeeded.
    #[track_caller]
    pub fn kill_after(mut self, time: Duration) -> bool {
        thread::sleep(time);
        let was_running = self.child.try_wait().unwrap().is_none();
        if !was_running {
            self.ends_with(0);
        }
        was_running
    }

    #[track_caller]
    fn read_until(&mut self, is_wanted: impl Fn(&str) -> bool) -> bool {
        let started = Instant::now();
        loop {
            match self.lines.recv_timeout(DEADLINE.saturating_sub(started.elapsed())) {
                Ok(line) => {
                    self.seen += &format!("{line}\n");
                    if is_wanted(&line) {
                        return true;
                    }
                }
                Err(RecvTimeoutError::Disconnected) => return false,
                Err(RecvTimeoutError::Timeout) => panic!("it hangs after:\n{}", self.seen),
            }
        }
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Lets the tests name paths in one way, although the log of the Windows build has backslashes.
fn with_slashes(line: String) -> String {
    let is_of_windows = cfg!(windows) || env::var_os("PRPLL_TEST_BINARY").is_some();
    if is_of_windows && line.starts_with(char::is_numeric) { line.replace('\\', "/") } else { line }
}

/// Standard output and standard error together.
pub struct Output(pub String);

/// The columns of a progress line.
#[derive(Debug)]
pub struct ProgressLine {
    pub mark: String,
    pub iteration: u32,
    pub res64: String,
}

impl Output {
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.0.contains(text), "{text:?} is not in:\n{}", self.0);
        self
    }

    #[track_caller]
    pub fn never_says(&self, text: &str) -> &Self {
        assert!(!self.0.contains(text), "{text:?} is in:\n{}", self.0);
        self
    }

    pub fn progress(&self) -> Vec<ProgressLine> {
        let parse = |line: &str| {
            let columns: Vec<_> = line.split_once(" ETA ")?.0.split_whitespace().collect();
            let [_date, _time, _exponent, mark @ .., iteration, res64, microseconds] = &columns[..] else {
                return None;
            };
            microseconds.parse::<f64>().ok()?;
            Some(ProgressLine { mark: mark.concat(), iteration: iteration.parse().ok()?, res64: res64.to_string() })
        };
        self.0.lines().filter_map(parse).collect()
    }
}

#[track_caller]
pub fn eventually(what: &str, condition: impl Fn() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < DEADLINE, "never came true: {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

/// Kills runs at seeded moments until one gets to the end, and returns the number of kills.
pub fn kill_until_done(folder: &Folder, flags: &str, seed: u64) -> u64 {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut kills = 0;
    // The lives grow longer, so that the work ends on a slow machine too.
    while folder.start(flags).kill_after(Duration::from_millis(random.u64(5..40 + 5 * kills))) {
        kills += 1;
    }
    kills
}
