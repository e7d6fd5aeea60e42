//! The values of a job file, each with its place, so that whoever owns an option can report a bad one at its line.
//!
//! Scalars stay text until their owner asks for a type. That is how a variable takes the type of its key.

mod node;
mod table;
mod types;
mod units;

pub use node::{Node, Scalar, Style, Tree};
pub use table::Table;
pub use units::{parse_duration, parse_size, show_duration, show_size};
