//! The Pulsar connector, against a real cluster.

mod access;
mod cluster;
mod exactness;
pub mod manual;
mod positions;
mod reading;
mod writing;
