//! Flags and `config.txt`, turned into checked settings.
