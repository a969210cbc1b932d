//! Keeps a worker's status and history files up to date, from a thread of its own.

use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::progress::stage_name;
use super::records::{HEARTBEAT, Position, QueueFacts, Sample, State, Status, VERSION};
use crate::algo::Phase;
use crate::app::engines::Processor;
use crate::app::events::Events;
use crate::app::process::{logger, shutdown};
use crate::app::settings::{LiveSettings, QueueSettings, Settings, work_folder};
use crate::files::Discovery;
use crate::live::Live;
use crate::primenet::unaccepted;
use crate::troubles::Troubles;

/// The shortest time between two writes, however fast tasks come and go.
const SHORTEST_GAP: Duration = Duration::from_secs(1);
/// The most troubles in a status file. The log has them all.
const MAX_TROUBLES: usize = 20;
const LONGEST_SAMPLE_GAP: Duration = Duration::from_secs(60);

enum Update {
    State(State),
    Position(Position),
    Error(String),
}

pub struct Monitor {
    /// The worker's own troubles, which show in its status for as long as they are set.
    pub troubles: Troubles,
    updates: Sender<Update>,
    thread: JoinHandle<()>,
}

impl Monitor {
    /// Starts a worker's thread. Its status also shows the `shared` troubles, which concern all the workers.
    pub fn start(
        worker: usize,
        processor: Processor,
        settings: &Settings,
        shared: &[Troubles],
        events: Events,
    ) -> Self {
        let ((updates, inbox), troubles) = (mpsc::channel(), Troubles::default());
        let all = [&troubles].into_iter().chain(shared).cloned().collect();
        let writer = StatusWriter::new(worker, processor, settings, all, events);
        Self { troubles, updates, thread: thread::spawn(logger::inherit(move || writer.run(&inbox))) }
    }

    pub fn set_state(&self, state: State) {
        let _ = self.updates.send(Update::State(state));
    }

    pub fn set_position(&self, position: Position) {
        let _ = self.updates.send(Update::Position(position));
    }

    /// Notes that a check or the device has failed.
    pub fn count_error(&self, message: String) {
        let _ = self.updates.send(Update::Error(message));
    }

    /// Writes the status for the last time.
    pub fn finish(self) {
        drop(self.updates);
        let _ = self.thread.join();
    }
}

struct StatusWriter {
    processor: Processor,
    settings: Live<LiveSettings>,
    /// The sets of troubles to show, with the worker's own first.
    troubles: Vec<Troubles>,
    events: Events,
    status: Status,
    /// The troubles that have had their events, which may be more than the status has room for.
    announced: Vec<String>,
    /// The next line of the history, which collects what has happened since the last.
    sample: Option<Sample>,
}

impl StatusWriter {
    fn new(worker: usize, processor: Processor, settings: &Settings, troubles: Vec<Troubles>, events: Events) -> Self {
        // The dates are known from the first moment if the same card has been at work here before.
        let earlier = Status::read_all(Path::new(".")).unwrap_or_default();
        let earlier = earlier.into_iter().find(|status| status.worker == worker && status.device == processor.name());
        let QueueSettings { smallest_first, pool, results, .. } = &settings.queue;
        let status = Status {
            version: VERSION,
            worker,
            pid: std::process::id(),
            device: processor.name().to_owned(),
            device_unique_id: processor.unique_id().map(str::to_owned),
            paces: earlier.map(|status| status.paces).unwrap_or_default(),
            schedule: QueueFacts {
                hours: None,
                smallest_first: *smallest_first,
                pool: pool.clone(),
                results: results.clone(),
            },
            ..Status::default()
        };
        Self {
            processor,
            settings: settings.live.clone(),
            troubles,
            events,
            status,
            announced: Vec::new(),
            sample: None,
        }
    }

    fn run(mut self, inbox: &Receiver<Update>) {
        let started = Instant::now();
        let (mut written, mut sampled) = (started, started);
        let mut gap = SHORTEST_GAP / 10;
        loop {
            match inbox.recv_timeout(gap.saturating_sub(written.elapsed()).min(SHORTEST_GAP)) {
                Ok(Update::State(state)) if state == self.status.state => {}
                Ok(update) => {
                    self.take(update);
                    gap = gap.min(SHORTEST_GAP);
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return self.write(true),
            }
            // The process may end without a worker that is stuck, so that worker's last state is set for it.
            if shutdown::is_imminent() && !self.status.state.is_final() {
                (self.status.state, gap) = (State::Stopped, Duration::ZERO);
            } else if self.current_troubles() != self.announced || self.hours() != self.status.schedule.hours {
                gap = gap.min(SHORTEST_GAP);
            }
            if written.elapsed() >= gap {
                // Samples thin out as the run goes on, so that a short run has a plot and a long one a small file.
                let sample_is_due = sampled.elapsed() >= LONGEST_SAMPLE_GAP.min(started.elapsed() / 30);
                self.write(sample_is_due);
                (written, gap) = (Instant::now(), HEARTBEAT);
                if sample_is_due {
                    sampled = written;
                }
            }
        }
    }

    fn take(&mut self, update: Update) {
        match update {
            Update::State(state) => {
                self.status.state = state;
                self.status.task.take_if(|_| matches!(state, State::Waiting | State::Finished));
            }
            Update::Position(position) => {
                if position.microseconds_per_step.is_some() {
                    let sample = self.sample.get_or_insert_default();
                    sample.microseconds_per_step = position.microseconds_per_step;
                    sample.roundoff = sample.roundoff.max(position.roundoff);
                    sample.exponent = position.exponent;
                }
                // The steps of the other stages are not squarings.
                let is_squaring =
                    [Phase::Prp, Phase::Ll, Phase::Cert, Phase::Stage1].map(stage_name).contains(&&*position.stage);
                if let Some(microseconds) = position.microseconds_per_step.filter(|_| is_squaring) {
                    self.status.paces.insert(position.stage.clone(), microseconds / 1e6 / f64::from(position.exponent));
                }
                self.status.state = State::Working;
                self.status.task = Some(position);
            }
            Update::Error(message) => {
                self.events.error(&message, self.status.task.as_ref().map(|task| task.exponent));
                let sample = self.sample.get_or_insert_default();
                sample.new_errors += 1;
                sample.exponent = self.status.task.as_ref().map_or(0, |task| task.exponent);
            }
        }
    }

    fn hours(&self) -> Option<String> {
        self.settings.get().sharing.hours.map(|hours| hours.text)
    }

    fn current_troubles(&self) -> Vec<String> {
        self.troubles.iter().flat_map(Troubles::list).chain(unaccepted::troubles(work_folder())).collect()
    }

    /// Sends an event for each new trouble. Worker 0 alone announces those that all the workers share.
    fn update_troubles(&mut self) {
        let (current, own) = (self.current_troubles(), self.troubles[0].list());
        let new = current.iter().filter(|trouble| !self.announced.contains(trouble));
        new.filter(|trouble| self.status.worker == 0 || own.contains(trouble))
            .for_each(|it| self.events.error(it, None));
        self.status.troubles = current.iter().take(MAX_TROUBLES).cloned().collect();
        self.announced = current;
    }

    fn write(&mut self, sample_is_due: bool) {
        self.update_troubles();
        self.status.schedule.hours = self.hours();
        let sensors = self.processor.sensors();
        let now = chrono::Utc::now().timestamp();
        let status = &mut self.status;
        (status.celsius, status.watts, status.megahertz) = (sensors.celsius, sensors.watts, sensors.megahertz);
        status.updated_unix_seconds = now;
        status.new_primes = Discovery::all(work_folder()).iter().map(|prime| prime.exponent).collect();
        let sample = self.sample.take_if(|sample| sample_is_due || sample.new_errors > 0);
        let sample =
            sample.map(|sample| Sample { version: VERSION, unix_seconds: now, celsius: status.celsius, ..sample });
        let written = status.write().and(sample.map_or(Ok(()), |sample| sample.append(status.worker)));
        // The hook can be told even when the file cannot, and an idle worker has no saves that would tell it.
        let trouble = written.err().map(|error| format!("cannot write the status or the history: {error}"));
        self.troubles[0].set("status", trouble);
    }
}
