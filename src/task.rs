//! The work that a worktodo line asks for, and what came of it.
