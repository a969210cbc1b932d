//! Buffers for numbers. Allocating and freeing stall a GPU, so a dropped buffer goes back to a pool; the queue's order
//! makes it safe to use again at once.

use std::cell::RefCell;
use std::rc::Rc;

use super::driver::{Buffer, Context, Result};
use super::queue::Queue;
use crate::engine::EngineError;

/// More than a hot loop drops at a time. The rest are freed, so that a finished stage 2 gives its memory back.
const MAX_IDLE: usize = 16;

#[derive(Default)]
pub struct Pool(Rc<RefCell<Vec<Buffer>>>);

pub struct Pooled {
    buffer: Option<Buffer>,
    pool: Rc<RefCell<Vec<Buffer>>>,
}

pub fn zeroed(context: &dyn Context, queue: &Queue, bytes: usize) -> Result<Buffer> {
    let buffer = context.buffer(bytes)?;
    queue.stream.clear(&buffer)?;
    Ok(buffer)
}

impl Pool {
    pub fn take(&self, context: &dyn Context, queue: &Queue, bytes: usize) -> Result<Pooled> {
        let mut idle = self.0.borrow_mut();
        let buffer = match idle.iter().position(|buffer| buffer.bytes == bytes) {
            Some(index) => idle.remove(index),
            None => match zeroed(context, queue, bytes) {
                Err(EngineError::OutOfMemory) if !idle.is_empty() => {
                    idle.clear();
                    zeroed(context, queue, bytes)?
                }
                other => other?,
            },
        };
        Ok(Pooled { buffer: Some(buffer), pool: self.0.clone() })
    }
}

impl std::ops::Deref for Pooled {
    type Target = Buffer;

    fn deref(&self) -> &Buffer {
        self.buffer.as_ref().expect("the buffer leaves only on drop")
    }
}

impl Drop for Pooled {
    fn drop(&mut self) {
        let mut idle = self.pool.borrow_mut();
        idle.extend(self.buffer.take());
        if idle.len() > MAX_IDLE {
            idle.remove(0);
        }
    }
}
