//! A server with workers, each a process of its own.

mod access;
mod failover;
mod faults;
pub mod harness;
mod hosts;
mod load;
mod network;
mod ordeal;
mod results;
mod site;
