//! End-to-end tests, which run the real `weir`. They are one binary, since each takes long to link.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking, as the test does")]

mod building;
mod conformance;
mod docs;
mod engine;
mod examples;
mod functions;
mod graphs;
mod input;
mod memory;
mod probes;
mod process_model;
mod processes;
mod real_data;
mod running;
mod sandbox;
mod spilling;
mod stateful;
mod support;
mod time;
mod tutorial;
mod windows;
