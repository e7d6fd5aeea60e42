//! Connectors and formats as a job uses them: options in, real files and sockets underneath.

mod avro;
mod avro_writing;
mod csv;
mod files;
mod generated;
mod json;
mod live;
mod messages;
mod output;
mod registry;
mod splits;
pub(crate) mod support;
