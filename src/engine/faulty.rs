//! An engine that goes wrong on purpose.
