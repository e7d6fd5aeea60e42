//! The `kafka` source and sink. All but the sink's writing goes through librdkafka.

mod client;
mod cluster;
mod faults;
mod ffi;
mod load;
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
mod writer;

pub use sink::KafkaSink;
pub use source::KafkaSource;
