//! The remote cache and remote execution.
