//! Flags and `config.txt`, turned into checked settings.
mod engine_flags;
