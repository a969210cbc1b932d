//! The program, run as a user runs it: make a folder, start the binary, and read what it wrote.

mod bad_input;
mod copies;
mod devices;
mod driver_faults;
#[cfg(unix)]
mod events;
mod faults;
mod first_steps;
mod harness;
mod in_vain;
mod independence;
mod integers;
mod leaks;
mod leaving;
mod live_changes;
mod mock;
mod moving;
mod new_primes;
mod opencl;
mod oracle;
mod other_programs;
mod pm1;
mod primenet;
mod proofs;
mod queue_view;
mod races;
mod reclaim;
mod released;
mod results;
mod saves;
mod settings;
mod sharing;
#[cfg(target_os = "linux")]
mod signals;
mod status;
mod switching;
#[cfg(target_os = "linux")]
mod tools;
#[cfg(unix)]
mod troubles;
mod unsent;
mod watching;
mod workers;
