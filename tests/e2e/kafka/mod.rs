//! The Kafka connector, against a real broker.

pub mod broker;
