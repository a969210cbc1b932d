//! An OpenCL device with all that its workers share: the settings, the tuning, the compiler and the notes.

use std::sync::{Arc, Mutex};

use super::choice::Chooser;
use super::notes::Notes;
use super::request::Request;
use super::settings::EngineSettings;
use super::tuning::{self, Tuned};
use crate::gpu::{Cache, Compiler, Device, Plan, fingerprint};

/// For tests: with this variable set, every card counts as one that has not been measured, and every job as long.
const ALWAYS_COMPARE: &str = "PRPLL_ALWAYS_COMPARE";

pub struct Card {
    pub device: Device,
    pub settings: EngineSettings,
    pub notes: Notes,
    /// Workers hold this while they get an engine, so that they neither repeat nor disturb each other's trials.
    pub starting: Mutex<()>,
    tuned: Vec<Tuned>,
    compiler: Mutex<Option<Arc<Compiler>>>,
}

impl Card {
    pub fn new(device: Device, settings: &EngineSettings) -> Self {
        Self {
            tuned: tuning::load(&device),
            device,
            settings: settings.clone(),
            notes: Notes::new(Cache::of_user()),
            starting: Mutex::default(),
            compiler: Mutex::default(),
        }
    }

    pub fn chooser(&self) -> Chooser<'_> {
        Chooser::new(&self.settings, &self.device.capabilities, &self.tuned)
    }

    /// The device is opened on first use, and again after it has been lost.
    pub fn compiler(&self) -> Arc<Compiler> {
        let mut open = self.compiler.lock().expect("no thread panics with the lock");
        open.take_if(|compiler| compiler.is_lost());
        open.get_or_insert_with(|| Arc::new(Compiler::new(&self.device, self.settings.dump.as_deref()))).clone()
    }

    /// The device's context and all its memory go as soon as no engine uses them.
    pub fn close(&self) {
        self.compiler.lock().expect("no thread panics with the lock").take();
    }

    /// Whether the planner's choices were measured on this chip, which is that of the H100 and the H200.
    pub fn is_measured(&self) -> bool {
        self.device.capabilities.nvidia_capability() == Some(90) && std::env::var_os(ALWAYS_COMPARE).is_none()
    }

    /// The name of a note on which of these plans is fastest. It changes with all that their times depend on.
    pub fn note_name(&self, kind: &str, plans: &[Plan]) -> String {
        let describe =
            |plan: &Plan| format!("{} {} {}", plan.shape, plan.knobs, plan.code_version(&self.device.capabilities));
        let plans: String = plans.iter().map(describe).collect();
        format!("{kind}-{}", fingerprint(&[&self.device.name, &self.device.driver, &plans]))
    }
}

/// Whether the job's steps times its bits are at least `size`.
pub fn is_at_least(request: &Request, size: u64) -> bool {
    request.steps.saturating_mul(request.exponent.into()) >= size || std::env::var_os(ALWAYS_COMPARE).is_some()
}
