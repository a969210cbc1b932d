//! Everything in the work directory.
