//! The `pulsar` source and sink.
//!
//! The protocol's commands and their encoding are `magnetar-proto`'s. Its consumer is not used: that splits a batch before
//! decompressing it, drops what it then cannot parse, and takes no frame as large as a full chunk's.

mod client;
mod cluster;
mod consumer;
mod entries;
mod faults;
mod fetcher;
mod inbox;
mod leaps;
mod place;
mod producer;
mod reader;
mod sink;
mod source;
mod subscription;
mod topics;
mod watcher;
mod wire;

pub use sink::PulsarSink;
pub use source::PulsarSource;
