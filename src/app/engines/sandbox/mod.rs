//! Builds engines so that no driver can take this process down.
//!
//! Child processes compile the kernels of a new plan into the cache and launch them once. If the driver crashes or hangs
//! on them twice, the plan is noted as failed and never built here. Several children also compile faster than threads
//! would, since NVIDIA's compiler works on one program at a time in a process.

mod child;
mod notes;

use std::collections::HashSet;
use std::sync::{Mutex, OnceLock};
use std::{slice, thread};

use anyhow::{Result, bail};

use super::card::Card;
use super::request::needs_new_process;
use crate::gpu::{GpuEngine, Options, Plan, fingerprint};
use crate::stop::{StopSignal, check_stop};
pub use child::serve_parent;
use child::{Action, Child, Death, Reply};
pub use notes::{Note, Notes};

const MAX_CHILDREN: usize = 16;
/// A child takes some hundred megabytes of the card, and others may be using it too.
const CARD_BYTES_FOR_A_CHILD: u64 = 2 << 30;

/// All that an engine is built from.
pub struct EngineSpec {
    pub plan: Plan,
    pub exponent: u32,
    pub options: Options,
}

impl EngineSpec {
    pub fn for_all_steps(plan: &Plan, exponent: u32) -> Self {
        Self { plan: plan.clone(), exponent, options: Options::default() }
    }

    pub fn for_squares(plan: &Plan, exponent: u32) -> Self {
        Self { plan: plan.clone(), exponent, options: Options { squares_only: true, ..Options::default() } }
    }
}

/// No child has survived the plan's kernels, now or in an earlier run, so this process does not try them.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UnsafeToBuild(String);

/// Builds an engine that has passed its known-answer test.
pub fn tested_engine(card: &Card, spec: &EngineSpec, stop: StopSignal) -> Result<GpuEngine> {
    Ok(build_and_use(card, spec, stop, GpuEngine::check_known_answer)?.0)
}

/// Builds an engine and gives it its first work. If the driver then needs a new process, that one avoids the plan.
pub fn build_and_use<T>(
    card: &Card,
    spec: &EngineSpec,
    stop: StopSignal,
    first_work: impl FnOnce(&mut GpuEngine) -> Result<T>,
) -> Result<(GpuEngine, T)> {
    compile(card, slice::from_ref(spec), stop)?;
    let programs = Programs::of(card, spec)?;
    // NVIDIA's driver has finished compiling by now, and answers a faulty kernel with an error. PoCL compiles at the
    // first launch, and AMD's driver ends the process over a faulty kernel.
    if card.device.capabilities.nvidia_capability().is_none() {
        run_errands(card, &[Errand::new(Action::Launch, spec, &programs)], stop)?;
    }
    check_stop(stop)?;
    if let Some(failure) = programs.failure(card) {
        bail!(failure);
    }

    let mut engine = GpuEngine::new(&card.compiler(), &spec.plan, spec.exponent, spec.options)?;
    let result = first_work(&mut engine);
    match &result {
        // Where a plan has worked before, the fault is the card's.
        _ if card.notes.has(Note::Worked, &programs.all) => {}
        Ok(_) => card.notes.set(Note::Worked, &programs.all, ""),
        Err(error) if needs_new_process(error) => card.notes.set(Note::Failed, &programs.all, &format!("{error:#}")),
        Err(_) => {}
    }
    Ok((engine, result?))
}

/// Fills the cache with the programs of these engines, on several cores.
pub fn compile(card: &Card, specs: &[EngineSpec], stop: StopSignal) -> Result<()> {
    if !card.device.caches_binaries() {
        return Ok(());
    }
    let programs = specs.iter().map(|spec| Programs::of(card, spec)).collect::<Result<Vec<_>>>()?;
    let (compiler, mut seen, mut errands) = (card.compiler(), HashSet::new(), Vec::new());
    for (spec, programs) in specs.iter().zip(&programs).filter(|(_, programs)| programs.failure(card).is_none()) {
        for (program, name) in programs.each.iter().enumerate() {
            if !compiler.has_built(name) && seen.insert(name) {
                errands.push(Errand::new(Action::Compile { program }, spec, programs));
            }
        }
    }
    run_errands(card, &errands, stop)
}

/// How many children compile at once.
pub fn children(card: &Card) -> usize {
    let room = (card.device.capabilities.memory_bytes / CARD_BYTES_FOR_A_CHILD) as usize;
    thread::available_parallelism().map_or(1, |cores| cores.get().min(room).clamp(1, MAX_CHILDREN))
}

/// Whether something that will pass may explain these errors of the present request: a killed child, or a full disk or memory.
pub fn was_disturbed<'a>(card: &Card, mut errors: impl Iterator<Item = &'a anyhow::Error>) -> bool {
    card.notes.has_interruptions()
        || errors.any(|error| child::tells_of_shortage(&format!("{error:#}")) || child::is_scratch_disk_full())
}

/// Lets later runs try these engines again.
pub fn forget_failures(card: &Card, specs: &[EngineSpec]) {
    for programs in specs.iter().flat_map(|spec| Programs::of(card, spec)) {
        programs.subjects().for_each(|subject| card.notes.hide_from_later_runs(Note::Failed, subject));
    }
}

/// The fingerprints of an engine's programs, which are their names in the cache and the subjects of notes.
struct Programs {
    each: Vec<String>,
    /// The fingerprint of all the programs together.
    all: String,
    /// The fingerprint of the programs that plain squares need.
    for_squares: String,
}

impl Programs {
    fn of(card: &Card, EngineSpec { plan, exponent, options }: &EngineSpec) -> Result<Self> {
        let names = |options| GpuEngine::program_names(&card.compiler(), plan, *exponent, options);
        let (each, squares) = (names(*options)?, names(Options { squares_only: true, ..*options })?);
        Ok(Self { all: fingerprint(&[&each.concat()]), for_squares: fingerprint(&[&squares.concat()]), each })
    }

    /// A failure of any of these subjects rules the engine out.
    fn subjects(&self) -> impl Iterator<Item = &String> {
        [&self.all, &self.for_squares].into_iter().chain(&self.each)
    }

    fn failure(&self, card: &Card) -> Option<UnsafeToBuild> {
        let notes = &card.notes;
        let now = |subject: &str| {
            [Note::Failed, Note::Interrupted].into_iter().find_map(|note| notes.get_from_this_run(note, subject))
        };
        let earlier = |subject: &str| {
            let (why, file) = (notes.get(Note::Failed, subject)?, notes.file(Note::Failed, subject)?);
            Some(format!("in an earlier run, {why}; delete {} to try it again", file.display()))
        };
        self.subjects().find_map(|subject| now(subject).or_else(|| earlier(subject))).map(UnsafeToBuild)
    }
}

/// One thing for a child to do. It gets a second child if the first one dies.
struct Errand<'a> {
    action: Action,
    spec: &'a EngineSpec,
    programs: &'a Programs,
    first_death: OnceLock<Death>,
    left_to_parent: OnceLock<()>,
}

impl<'a> Errand<'a> {
    fn new(action: Action, spec: &'a EngineSpec, programs: &'a Programs) -> Self {
        Self { action, spec, programs, first_death: OnceLock::new(), left_to_parent: OnceLock::new() }
    }

    /// The note that says that the errand is done, and the subject of all notes on it.
    fn note(&self) -> (Note, &str) {
        match self.action {
            Action::Compile { program } => (Note::Compiled, &self.programs.each[program]),
            Action::Launch => (Note::Launched, &self.programs.all),
        }
    }

    fn is_open(&self, card: &Card) -> bool {
        let (done, subject) = self.note();
        self.left_to_parent.get().is_none() && !card.notes.has(done, subject) && self.programs.failure(card).is_none()
    }

    fn record(&self, card: &Card, reply: Reply) {
        let ((done, subject), shape) = (self.note(), &self.spec.plan.shape);
        match (reply, self.first_death.get()) {
            (Reply::Done, _) => {
                let done_what = if done == Note::Compiled { "compiled a kernel" } else { "launched the kernels" };
                log::debug!("a child process has {done_what} of {shape}");
                card.notes.set(done, subject, "");
            }
            // The error may be the child's alone, as on a card that admits only one process. If not, this one meets it too.
            (Reply::Error(why), _) => {
                log::debug!("a child process could not try {shape}: {why}");
                let _ = self.left_to_parent.set(());
            }
            (Reply::Died(death), None) => {
                log::info!("trying the kernels of {shape} once more: {}", death.how);
                let _ = self.first_death.set(death);
            }
            (Reply::Died(death), Some(first)) => {
                let note =
                    if first.is_drivers_fault && death.is_drivers_fault { Note::Failed } else { Note::Interrupted };
                card.notes.set(note, subject, &death.how);
            }
        }
    }
}

/// Shares the errands out among children. After a death, half as many go on, since memory may have run out.
fn run_errands(card: &Card, errands: &[Errand], stop: StopSignal) -> Result<()> {
    let mut at_once = children(card);
    loop {
        let open: Vec<_> = errands.iter().filter(|errand| errand.is_open(card)).collect();
        if open.is_empty() {
            return Ok(());
        }
        card.notes.prune_cache();
        let waiting = Mutex::new(open.iter().copied());
        let next = || waiting.lock().expect("no thread panics with the lock").next();
        thread::scope(|scope| {
            let work = || run_until_a_death(card, std::iter::from_fn(next), stop);
            let threads: Vec<_> = (0..open.len().min(at_once)).map(|_| scope.spawn(work)).collect();
            threads.into_iter().try_for_each(|thread| thread.join().expect("it does not panic"))
        })?;
        at_once = at_once.div_ceil(2);
    }
}

fn run_until_a_death<'a>(card: &Card, errands: impl Iterator<Item = &'a Errand<'a>>, stop: StopSignal) -> Result<()> {
    let mut idle = None;
    for errand in errands.filter(|errand| errand.is_open(card)) {
        let reply = idle.take().map_or_else(|| Child::start(card, stop), Ok).and_then(|mut child| {
            let reply = child.run(errand.action, errand.spec, stop)?;
            idle = matches!(reply, Reply::Done).then_some(child);
            Ok(reply)
        });
        check_stop(stop)?;
        let reply = reply.unwrap_or_else(|error| Reply::Error(format!("{error:#}")));
        let has_died = matches!(reply, Reply::Died(_));
        errand.record(card, reply);
        if has_died {
            break;
        }
    }
    Ok(())
}
