//! A server with workers, each a process of its own.

mod access;
mod failover;
pub mod harness;
mod results;
