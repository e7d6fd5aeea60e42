//! Avro's binary encoding as Confluent's clients frame it. A registry holds the schema that each message names:
//!
//! ```text
//! | 0 | the schema's id: 4 bytes, big-endian | the record |
//! ```
//!
//! Each schema is matched with the stream's fields once. Records then go straight between bytes and columns.

mod binary;
mod defaults;
mod fitting;
mod json;
mod logical;
mod mapping;
mod plan;
mod read;
mod schema;
mod write;

pub use mapping::{avro_fields, avro_schema};
pub use plan::AvroPlan;
pub use read::AvroDecoder;
pub use schema::AvroSchema;
pub use write::AvroEncoder;

/// The most parts that a schema may unfold to. One that uses its named types twice each doubles with every level.
const MAX_PARTS: usize = 100_000;
/// A name or default counts as one more for each so many of its bytes.
const PART_BYTES: usize = 256;

/// Counts the parts of a schema as it is unfolded.
#[derive(Default)]
struct Parts(usize);

impl Parts {
    fn count(&mut self) -> Result<(), String> {
        self.count_with(0)
    }

    /// Counts a part that keeps a copy of so many bytes.
    fn count_with(&mut self, bytes: usize) -> Result<(), String> {
        self.0 += 1 + bytes / PART_BYTES;
        if self.0 > MAX_PARTS { Err(format!("it unfolds to more than {MAX_PARTS} fields")) } else { Ok(()) }
    }
}
