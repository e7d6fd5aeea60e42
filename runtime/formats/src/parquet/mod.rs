//! Parquet files. A [`Footer`] says what one holds, a [`ParquetDecoding`] which records a source makes of that, and a
//! [`ParquetReader`] gives those of some row groups. A [`ParquetWriter`] makes one file.

mod blocks;
mod convert;
mod decoding;
mod dictionaries;
mod footer;
mod read;
mod stored;
mod write;

pub use blocks::Ranges;
pub use decoding::ParquetDecoding;
pub use footer::{Footer, Group, Label};
pub use read::ParquetReader;
pub use stored::Columns;
pub use write::{ParquetEncoding, ParquetWriter};

use weir_record::Report;

fn damaged(name: &str, how: impl ToString) -> Report {
    Report::failed(format!("`{name}` cannot be read as Parquet"))
        .detail(how.to_string())
        .help("if it was cut short or damaged, fetch it again; if it is still being written, wait for that")
}
