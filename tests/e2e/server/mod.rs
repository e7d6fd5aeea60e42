//! `weir serve`, through its HTTP API and its commands.

mod api;
mod commands;
mod crashes;
pub mod harness;
mod isolation;
mod lifecycle;
mod migration;
mod reaching;
mod rebuilding;
mod rollback;
mod safety;
mod storage;
mod swaps;
pub mod totals;
mod watching;
