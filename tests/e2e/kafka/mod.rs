//! The Kafka connector, against a real broker.

mod absences;
mod access;
pub mod broker;
mod exactness;
pub mod jobs;
pub mod manual;
mod offsets;
mod pipeline;
mod reading;
mod refused;
mod splits;
mod waiting;
mod writing;
