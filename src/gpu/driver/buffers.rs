//! Buffers for numbers. Allocating and freeing stall a GPU, so a dropped buffer goes back to a pool; the queue's order
//! makes it safe to use again at once.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::queue::Queue;
use super::{Buffer, Context, Result};
use crate::engine::EngineError;

/// The most idle buffers, which is more than a hot loop drops at a time. Others are freed, so that a finished stage 2 gives its memory back.
const MAX_IDLE: usize = 16;

pub struct Pool {
    idle: Rc<RefCell<Vec<Counted>>>,
    total_bytes: Arc<AtomicU64>,
}

pub struct Pooled {
    buffer: Option<Counted>,
    pool: Rc<RefCell<Vec<Counted>>>,
    hung: Rc<Cell<bool>>,
    is_reused: bool,
}

/// A buffer whose size is part of a total for as long as it lives.
struct Counted {
    buffer: Buffer,
    total_bytes: Arc<AtomicU64>,
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.total_bytes.fetch_sub(self.buffer.bytes as u64, Ordering::Relaxed);
    }
}

pub fn zeroed(context: &dyn Context, queue: &Queue, bytes: usize) -> Result<Buffer> {
    let buffer = context.buffer(bytes).and_then(|buffer| queue.stream.clear(&buffer).map(|()| buffer));
    if matches!(buffer, Err(EngineError::OutOfMemory)) {
        // NVIDIA's OpenCL gives the same code for a failed device as rusticl for a full one. A failed one fails this too.
        queue.stream.mark()?.is_complete()?;
    }
    buffer
}

impl Pool {
    /// The pool adds the sizes of its buffers to `total_bytes`, whether they are idle or in use.
    pub fn new(total_bytes: &Arc<AtomicU64>) -> Self {
        Self { idle: Rc::default(), total_bytes: total_bytes.clone() }
    }

    pub fn take(&self, context: &dyn Context, queue: &Queue, bytes: usize) -> Result<Pooled> {
        let mut idle = self.idle.borrow_mut();
        let buffer = match idle.iter().position(|idle| idle.buffer.bytes == bytes) {
            Some(index) => idle.remove(index),
            None => {
                let buffer = match zeroed(context, queue, bytes) {
                    Err(EngineError::OutOfMemory) if !idle.is_empty() => {
                        idle.clear();
                        zeroed(context, queue, bytes)?
                    }
                    other => other?,
                };
                self.total_bytes.fetch_add(bytes as u64, Ordering::Relaxed);
                Counted { buffer, total_bytes: self.total_bytes.clone() }
            }
        };
        Ok(Pooled { buffer: Some(buffer), pool: self.idle.clone(), hung: queue.hung.clone(), is_reused: true })
    }

    /// A buffer of zeros that may need all the memory that is left. It is freed as soon as it is dropped.
    pub fn take_large(&self, context: &dyn Context, queue: &Queue, bytes: usize) -> Result<Pooled> {
        self.idle.borrow_mut().clear();
        let mut large = self.take(context, queue, bytes)?;
        large.is_reused = false;
        Ok(large)
    }
}

impl std::ops::Deref for Pooled {
    type Target = Buffer;

    fn deref(&self) -> &Buffer {
        &self.buffer.as_ref().expect("the buffer leaves only on drop").buffer
    }
}

impl Drop for Pooled {
    fn drop(&mut self) {
        let mut idle = self.pool.borrow_mut();
        // Freeing anything on a hung device may block for ever.
        idle.extend(self.buffer.take().filter(|_| self.is_reused || self.hung.get()));
        if idle.len() > MAX_IDLE && !self.hung.get() {
            idle.remove(0);
        }
    }
}
