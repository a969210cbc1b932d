//! The number theory, written against [`crate::engine::Engine`].
