//! Feeds the device without spinning: it keeps a bounded amount of work queued, and sleeps while it waits.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::thread;
use std::time::{Duration, Instant};

use bytemuck::Pod;

use super::{Buffer, Event, Kernel, Recording, Result, Stream};
use crate::engine::EngineError;
use crate::gpu::Capabilities;

/// The number of batches in flight. Together they keep the device busy while other programs have the CPU.
const BATCHES: usize = 4;
const BATCH_TIME: Duration = Duration::from_millis(25);
/// NVIDIA's driver spins when about a thousand calls are pending. A replay is one call, whatever it launches.
const MAX_BATCH_CALLS: u32 = 160;
const MAX_BATCH_LAUNCHES: u32 = 4096;
const SHORTEST_NAP: Duration = Duration::from_micros(50);
/// The longest sleep while so little is queued that the device may run out of work.
const LONGEST_NAP: Duration = Duration::from_millis(2);
/// A device that takes longer than this over one batch has hung.
const GPU_DEADLINE: Duration = Duration::from_secs(60);
/// A CPU device compiles in its first launches, and may be a thousand times slower.
const CPU_DEADLINE: Duration = Duration::from_secs(1800);

#[derive(Clone, Debug, Default)]
pub struct KernelTime {
    pub launches: u64,
    pub nanoseconds: u64,
    pub bytes: u64,
}

impl KernelTime {
    pub fn microseconds_each(&self) -> f64 {
        self.nanoseconds as f64 / 1e3 / self.launches as f64
    }
}

#[derive(Default)]
struct Profile {
    pending: VecDeque<(&'static str, u64, Box<dyn Event>)>,
    times: BTreeMap<&'static str, KernelTime>,
}

pub struct Queue {
    pub stream: Box<dyn Stream>,
    spin: bool,
    deadline: Duration,
    /// Whether the device has hung. The engine's buffers share this, since they must then not be freed.
    pub hung: Rc<Cell<bool>>,
    /// The end of each batch in flight, with the time it was sent off.
    batches: VecDeque<(Box<dyn Event>, Instant)>,
    batch_launches: u32,
    /// The time that the last batch took.
    batch_time: Duration,
    launched: u32,
    calls: u32,
    profile: Option<Profile>,
}

impl Queue {
    pub fn new(stream: Box<dyn Stream>, device: &Capabilities, spin: bool, profile: bool) -> Self {
        let deadline = if device.is_cpu { CPU_DEADLINE } else { GPU_DEADLINE };
        let profile = profile.then(Profile::default);
        Self {
            stream,
            spin,
            deadline,
            hung: Rc::default(),
            batches: VecDeque::new(),
            batch_launches: 8,
            batch_time: Duration::ZERO,
            launched: 0,
            calls: 0,
            profile,
        }
    }

    pub fn has_hung(&self) -> bool {
        self.hung.get()
    }

    pub fn launch(&mut self, kernel: &mut Kernel) -> Result<()> {
        let event = self.stream.launch(kernel)?;
        if let (Some(profile), Some(event)) = (&mut self.profile, event) {
            profile.pending.push_back((kernel.name, kernel.traffic_bytes, event));
        }
        self.count_launches(1)
    }

    pub fn replay(&mut self, recording: &dyn Recording, launches: u32) -> Result<()> {
        recording.replay()?;
        self.count_launches(launches)
    }

    /// Reads the start of a buffer, once all that is queued is done.
    pub fn read<T: Pod>(&mut self, from: &Buffer, to: &mut [T]) -> Result<()> {
        self.finish()?;
        self.stream.read(from, bytemuck::cast_slice_mut(to))
    }

    pub fn write<T: Pod>(&mut self, from: &[T], to: &Buffer) -> Result<()> {
        self.finish()?;
        self.stream.write(bytemuck::cast_slice(from), to)
    }

    fn count_launches(&mut self, launches: u32) -> Result<()> {
        self.launched += launches;
        self.calls += 1;
        if self.launched >= self.batch_launches || self.calls >= MAX_BATCH_CALLS {
            self.end_batch()?;
            if self.batches.len() >= BATCHES {
                let took = self.retire_batch()? / BATCHES as u32;
                self.batch_time = took;
                let size = self.batch_launches;
                let size = if took < BATCH_TIME { size + size.div_ceil(8) } else { size - size.div_ceil(8) };
                self.batch_launches = size.clamp(2, MAX_BATCH_LAUNCHES);
            }
        }
        Ok(())
    }

    /// Waits for all that is queued. It comes before each blocking read or write, since those may spin and have no deadline.
    pub fn finish(&mut self) -> Result<()> {
        self.end_batch()?;
        while !self.batches.is_empty() {
            self.retire_batch()?;
        }
        Ok(())
    }

    /// Each kernel's time since the last call.
    pub fn take_times(&mut self) -> BTreeMap<&'static str, KernelTime> {
        self.profile.as_mut().map(|profile| std::mem::take(&mut profile.times)).unwrap_or_default()
    }

    fn end_batch(&mut self) -> Result<()> {
        (self.launched, self.calls) = (0, 0);
        self.batches.push_back((self.stream.mark()?, Instant::now()));
        Ok(())
    }

    /// Waits for the oldest batch, and says how long it was in flight.
    fn retire_batch(&mut self) -> Result<Duration> {
        let (end, sent) = self.batches.pop_front().expect("a batch is in flight");
        let (batch_time, following) = (self.batch_time, self.batches.len() as u32);
        let pause = || match self.spin {
            true => thread::yield_now(),
            false => thread::sleep(nap(sent.elapsed(), following, batch_time)),
        };
        if self.has_hung() || !wait(|| end.is_complete(), pause, self.deadline)? {
            self.hung.set(true);
            return Err(EngineError::Device(format!("it has not answered for {} seconds", self.deadline.as_secs())));
        }
        if let Some(Profile { pending, times }) = &mut self.profile {
            while let Some((name, bytes, event)) =
                pending.pop_front_if(|launch| launch.2.is_complete().unwrap_or(false))
            {
                let time = times.entry(name).or_default();
                time.launches += 1;
                time.nanoseconds += event.nanoseconds().unwrap_or(0);
                time.bytes += bytes;
            }
        }
        Ok(sent.elapsed())
    }
}

/// How long to sleep before asking about a batch again. Waking costs CPU time, so the sleep lasts for half of the work
/// that is queued behind the batch. The last of the `following` batches may be empty, and does not count.
fn nap(in_flight_for: Duration, following: u32, batch_time: Duration) -> Duration {
    let work_behind = batch_time.min(BATCH_TIME) * following.saturating_sub(1);
    (in_flight_for / 8).clamp(SHORTEST_NAP, LONGEST_NAP).max(work_behind / 2)
}

/// Waits until `done`, and says whether that came before the deadline. Time counts only pause by pause, so a computer
/// that is suspended does not pass the deadline.
fn wait(mut done: impl FnMut() -> Result<bool>, pause: impl Fn(), deadline: Duration) -> Result<bool> {
    let mut waited = Duration::ZERO;
    while !done()? {
        if waited > deadline {
            return Ok(false);
        }
        let start = Instant::now();
        pause();
        waited += start.elapsed().min(BATCH_TIME);
    }
    Ok(true)
}

#[cfg(test)]
mod tests;
