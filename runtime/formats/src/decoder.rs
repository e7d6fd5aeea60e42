//! Turns chunks into batches, whatever the format.

use weir_record::Result;

use crate::csv::CsvReader;
use crate::json::JsonReader;
use crate::layout::Layout;
use crate::rows::{Decoded, Rows};
use crate::{Chunk, Decoding, Fault, lines, text};

/// Decodes the chunks of one input, in any order.
pub struct Decoder {
    layout: Layout,
    encoding: Option<String>,
    reader: Reader,
    rows: Rows,
}

enum Reader {
    Text,
    Json(JsonReader),
    Csv(CsvReader),
}

impl Decoder {
    pub(crate) fn new(decoding: &Decoding, layout: Layout, needed: &[bool]) -> Result<Self> {
        let reader = match &layout {
            Layout::Text => Reader::Text,
            Layout::JsonLines | Layout::JsonValues { .. } => Reader::Json(JsonReader::new(decoding, &layout)?),
            Layout::Csv(header) => Reader::Csv(CsvReader::new(decoding, header.clone())?),
        };
        Ok(Self { layout, encoding: decoding.encoding.clone(), reader, rows: Rows::new(&decoding.schema, needed) })
    }

    /// The chunk's records, good and bad.
    ///
    /// # Errors
    /// Only on a fault in Weir.
    pub fn decode(&mut self, chunk: &Chunk) -> Result<Decoded> {
        let bytes = chunk.bytes();
        self.rows.fields.columns.iter_mut().for_each(|column| column.reserve(chunk.rows + 1));
        if chunk.too_large {
            self.rows.reject(Fault::too_large(), bytes);
            self.rows.line += 1;
        } else if let Ok(text) = self.as_text(bytes) {
            self.read(text, chunk.end.ended);
        } else {
            self.read_singly(bytes);
        }
        self.rows.finish()
    }

    fn read(&mut self, text: &str, last: bool) {
        match &mut self.reader {
            Reader::Text => text::read(text, &mut self.rows),
            Reader::Json(reader) => reader.read(text, last, &mut self.rows),
            Reader::Csv(reader) => reader.read(text, &mut self.rows),
        }
    }

    /// Reads record by record, so that only those with bad bytes are lost.
    fn read_singly(&mut self, bytes: &[u8]) {
        let mut at = 0;
        while let Some(range) = self.layout.record(bytes, at) {
            let line = self.rows.line + lines::count(&bytes[at..range.start]);
            let record = &bytes[range.clone()];
            self.rows.line = line;
            match self.as_text(record) {
                Ok(text) => self.read(text, false),
                Err(fault) => self.rows.reject(fault, lines::trim_break(record)),
            }
            (at, self.rows.line) = (range.end, line + lines::count(record));
        }
        self.rows.line += lines::count(&bytes[at..]);
    }

    fn as_text<'a>(&self, bytes: &'a [u8]) -> Result<&'a str, Fault> {
        let text = simdutf8::compat::from_utf8(bytes);
        let text = text.map_err(|error| Fault::not_text(&bytes[..error.valid_up_to()], "UTF-8"))?;
        let Some(encoding) = &self.encoding else { return Ok(text) };
        // Transcoding leaves this character in the place of bytes that mean nothing.
        match memchr::memmem::find(bytes, "\u{fffd}".as_bytes()) {
            Some(at) => Err(Fault::not_text(&bytes[..at], encoding)),
            None => Ok(text),
        }
    }
}
