//! Checkpoints, savepoints, sources and sinks on a real S3 server.

pub mod harness;
mod mistakes;
mod reading;
mod recovery;
