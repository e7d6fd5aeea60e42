//! End-to-end tests, which run the real `weir`. They are one binary, since each takes long to link.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking, as the test does")]

mod building;
mod conformance;
mod crashes;
mod docs;
mod engine;
mod examples;
mod fail_points;
mod functions;
mod graphs;
mod input;
mod kept_time;
mod languages;
mod lives;
mod memory;
mod moving;
mod outages;
mod own_connectors;
mod peers;
mod pipelines;
mod probes;
mod process_model;
mod processes;
mod reaching;
mod real_data;
mod refusals;
mod restarts;
mod resuming;
mod retention;
mod running;
mod sandbox;
mod savepoints;
mod server;
mod services;
mod slow_sinks;
mod spilling;
mod sql;
mod stateful;
mod stored_format;
mod support;
mod time;
mod trying;
mod tutorial;
mod watching;
mod windows;
