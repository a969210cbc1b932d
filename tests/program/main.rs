//! The program, run as a user runs it: make a folder, start the binary, and read what it wrote.

mod bad_input;
mod devices;
mod driver_faults;
mod faults;
mod first_steps;
mod harness;
mod independence;
mod integers;
mod mock;
mod opencl;
mod oracle;
mod other_programs;
mod pm1;
mod primenet;
mod proofs;
mod races;
mod released;
mod results;
mod saves;
mod settings;
#[cfg(target_os = "linux")]
mod signals;
mod switching;
mod unsent;
mod watching;
mod workers;
