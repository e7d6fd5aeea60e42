//! The `kafka` source and sink, on librdkafka.

mod bursts;
mod client;
mod cluster;
mod faults;
mod ffi;
mod markers;
mod metadata;
mod offsets;
mod outgoing;
mod producer;
mod reader;
mod session;
mod shape;
mod sink;
mod source;
mod topics;

pub use sink::KafkaSink;
pub use source::KafkaSource;
