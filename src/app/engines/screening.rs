//! Builds engines so that no driver can take this process down.
//!
//! Child processes compile the kernels of a new plan into the cache and launch them once. If one crashes or hangs,
//! the plan is noted as failed and never built here. Several children also compile faster than threads would, since
//! NVIDIA's compiler works on one program at a time in a process.

use std::collections::HashSet;
use std::sync::Mutex;
use std::{fmt, slice, thread};

use anyhow::Result;

use super::card::Card;
use super::child::{Child, Job, Outcome};
use super::request::needs_new_process;
use super::variant::{Variant, describe};
use crate::gpu::{GpuEngine, Options, Plan, fingerprint};
use crate::stop::{StopSignal, check_stop};

const MAX_CHILDREN: usize = 16;
/// A child takes some hundred megabytes of the card, and others may be using it too.
const CARD_BYTES_FOR_A_CHILD: u64 = 2 << 30;

/// The error of a plan that has brought the driver down, now or in an earlier run.
#[derive(Debug)]
pub struct DriverFailed(String);

impl fmt::Display for DriverFailed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for DriverFailed {}

/// The names under which a variant is known in the cache.
struct Names {
    programs: Vec<String>,
    /// Of all its programs together.
    whole: String,
    /// Of those that plain squares need.
    squares: String,
}

impl Names {
    fn of(card: &Card, Variant { plan, exponent, options }: &Variant) -> Result<Self> {
        let names = |options| GpuEngine::program_names(&card.compiler(), plan, *exponent, options);
        let (programs, squares) = (names(*options)?, names(Options { squares_only: true, ..*options })?);
        Ok(Self { whole: fingerprint(&[&programs.concat()]), squares: fingerprint(&[&squares.concat()]), programs })
    }

    /// The notes of which any one rules the variant out.
    fn failure_notes(&self) -> impl Iterator<Item = String> {
        [&self.whole, &self.squares].into_iter().chain(&self.programs).map(|name| failure_note(name))
    }

    fn failure(&self, card: &Card) -> Option<DriverFailed> {
        let earlier = |note: &str| {
            let (why, folder) = (card.notes.get(note)?, card.notes.cache.as_ref()?.folder());
            Some(format!("in an earlier run, {why}; delete {} to try it again", folder.join(note).display()))
        };
        self.failure_notes()
            .find_map(|note| card.notes.get_from_this_run(&note).or_else(|| earlier(&note)))
            .map(DriverFailed)
    }
}

fn failure_note(name: &str) -> String {
    format!("failed-{name}")
}

fn compiled_note(name: &str) -> String {
    format!("compiled-{name}")
}

/// How many children compile at once.
pub fn children(card: &Card) -> usize {
    let room = (card.device.capabilities.memory_bytes / CARD_BYTES_FOR_A_CHILD) as usize;
    thread::available_parallelism().map_or(1, |cores| cores.get().min(room).clamp(1, MAX_CHILDREN))
}

/// Builds an engine that has passed its known-answer test.
pub fn tested_engine(card: &Card, variant: &Variant, stop: StopSignal) -> Result<GpuEngine> {
    Ok(build_and_use(card, variant, stop, GpuEngine::check_known_answer)?.0)
}

/// Builds an engine and gives it its first work. If the driver then needs a new process, that one avoids the plan.
pub fn build_and_use<T>(
    card: &Card,
    variant: &Variant,
    stop: StopSignal,
    first_work: impl FnOnce(&mut GpuEngine) -> Result<T>,
) -> Result<(GpuEngine, T)> {
    let names = screen(card, variant, stop)?;
    let mut engine = GpuEngine::new(&card.compiler(), &variant.plan, variant.exponent, variant.options)?;
    let (result, worked) = (first_work(&mut engine), format!("worked-{}", names.whole));
    match &result {
        // Where a plan has worked before, the fault is the card's.
        _ if card.notes.get(&worked).is_some() => {}
        Ok(_) => card.notes.set(&worked, ""),
        Err(error) if needs_new_process(error) => card.notes.set(&failure_note(&names.whole), &format!("{error:#}")),
        Err(_) => {}
    }
    Ok((engine, result?))
}

/// The first of the plans that the driver survives, or the last if there is none.
pub fn first_harmless(card: &Card, mut plans: Vec<Plan>, exponent: u32, stop: StopSignal) -> Result<Option<Plan>> {
    let last = plans.pop();
    for plan in plans {
        match screen(card, &Variant::for_all_steps(&plan, exponent), stop) {
            Err(error) if error.is::<DriverFailed>() => warn_of_safer_plan(&plan, &error),
            screened => return screened.map(|_| Some(plan)),
        }
    }
    Ok(last)
}

pub fn warn_of_safer_plan(plan: &Plan, error: &anyhow::Error) {
    log::warn!("the transform {} cannot be used, so a safer one is tried: {error:#}", describe(plan));
}

/// Lets later runs try these variants again.
pub fn forget_failures(card: &Card, variants: &[Variant]) {
    for names in variants.iter().flat_map(|variant| Names::of(card, variant)) {
        names.failure_notes().for_each(|note| card.notes.hide_from_later_runs(&note));
    }
}

fn screen(card: &Card, variant: &Variant, stop: StopSignal) -> Result<Names> {
    compile(card, slice::from_ref(variant), stop)?;
    let names = Names::of(card, variant)?;
    let launched = format!("launched-{}", names.whole);
    // NVIDIA's driver has finished compiling by now, and answers a faulty kernel with an error. PoCL compiles at the
    // first launch, and AMD's driver ends the process over a faulty kernel.
    let needs_launch = card.device.capabilities.nvidia_capability().is_none() && card.notes.get(&launched).is_none();
    if needs_launch && names.failure(card).is_none() {
        let task = Task { job: Job::Launch, variant, names: &names, name: &names.whole };
        if run_tasks(card, &[task], stop)? {
            card.notes.set(&launched, "");
        }
    }
    check_stop(stop)?;
    names.failure(card).map_or(Ok(names), |failure| Err(failure.into()))
}

/// Fills the cache for these variants, on several cores. A CPU device has no binaries there.
pub fn compile(card: &Card, variants: &[Variant], stop: StopSignal) -> Result<()> {
    if card.device.capabilities.is_cpu {
        return Ok(());
    }
    let names = variants.iter().map(|variant| Names::of(card, variant)).collect::<Result<Vec<_>>>()?;
    let (compiler, mut seen, mut tasks) = (card.compiler(), HashSet::new(), Vec::new());
    for (variant, names) in variants.iter().zip(&names).filter(|(_, names)| names.failure(card).is_none()) {
        for (number, name) in names.programs.iter().enumerate() {
            // Where the cache cannot be written, this process has to compile again, but no second child need do so.
            let is_new = card.notes.get_from_this_run(&compiled_note(name)).is_none() && !compiler.has_built(name);
            if is_new && seen.insert(name) {
                tasks.push(Task { job: Job::Compile(number), variant, names, name });
            }
        }
    }
    run_tasks(card, &tasks, stop).map(drop)
}

struct Task<'a> {
    job: Job,
    variant: &'a Variant,
    names: &'a Names,
    /// What is noted as failed if the job is fatal.
    name: &'a str,
}

/// Shares the tasks out among children, and says whether all were done.
fn run_tasks(card: &Card, tasks: &[Task], stop: StopSignal) -> Result<bool> {
    if tasks.is_empty() {
        return Ok(true);
    }
    card.notes.cache.as_ref().inspect(|cache| cache.prune());
    let waiting = Mutex::new(tasks.iter());
    let next = || waiting.lock().expect("no thread panics with the lock").next();
    thread::scope(|scope| {
        let work = || run_in_turn(card, std::iter::from_fn(next), stop);
        let threads: Vec<_> = (0..tasks.len().min(children(card))).map(|_| scope.spawn(work)).collect();
        threads.into_iter().try_fold(true, |done, thread| Ok(thread.join().expect("it does not panic")? && done))
    })
}

/// An error that does no harm is left for this process to meet, since it may be the child's alone. A card may be set to
/// admit only one process, for example.
fn run_in_turn<'a>(card: &Card, tasks: impl Iterator<Item = &'a Task<'a>>, stop: StopSignal) -> Result<bool> {
    let (mut idle, mut all_done) = (None, true);
    for task in tasks.filter(|task| task.names.failure(card).is_none()) {
        let outcome = idle.take().map_or_else(|| Child::start(card, stop), Ok).and_then(|mut child| {
            let outcome = child.run(task.job, task.variant, stop)?;
            idle = matches!(outcome, Outcome::Done).then_some(child);
            Ok(outcome)
        });
        check_stop(stop)?;
        match outcome.unwrap_or_else(|error| Outcome::Error(format!("{error:#}"))) {
            Outcome::Done => {
                card.notes.set_for_this_run(&compiled_note(task.name), "");
                continue;
            }
            Outcome::Error(why) => log::debug!("a child process could not try {}: {why}", task.variant.plan.shape),
            Outcome::Fatal(why) => card.notes.set(&failure_note(task.name), &why),
        }
        all_done = false;
    }
    Ok(all_done)
}
