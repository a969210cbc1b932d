//! A Mersenne primality tester for GPUs. `docs/architecture.md` describes the layers.

mod algo;
mod app;
mod checkpoint;
mod cli;
mod engine;
mod fft;
mod files;
mod gpu;
mod math;
mod task;
