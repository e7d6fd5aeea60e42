//! Checkpoints, savepoints, sources and sinks on a real S3 server.

pub mod harness;
pub mod manual;
mod mistakes;
mod reading;
mod recovery;
