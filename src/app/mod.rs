//! The worker loop, and the only place that picks an engine.
pub mod engines;
