//! Reads a chunk of JSON records: by their shape where it is known, and otherwise with the general reader.

use std::ops::Range;

use weir_record::Result;

use super::frame;
use super::shapes::Shapes;
use super::value::{Member, Values};
use crate::layout::Layout;
use crate::rows::Rows;
use crate::{Decoding, Fault, lines};

pub(crate) struct JsonReader {
    layout: Layout,
    values: Values,
    shapes: Shapes,
    members: Vec<Member>,
}

impl JsonReader {
    pub fn new(decoding: &Decoding, layout: &Layout) -> Result<Self> {
        let values = Values::new(decoding.scalars()?, decoding.long_numbers);
        Ok(Self { layout: layout.clone(), values, shapes: Shapes::default(), members: Vec::new() })
    }

    /// `last` says that the input ends with `text`.
    pub fn read(&mut self, text: &str, last: bool, rows: &mut Rows) {
        match self.layout {
            Layout::JsonValues { array } => self.read_values(text, array && last, rows),
            _ => self.read_lines(text, rows),
        }
    }

    fn read_lines(&mut self, text: &str, rows: &mut Rows) {
        let (bytes, mut at) = (text.as_bytes(), 0);
        while at < bytes.len() {
            let end = match self.shapes.read(text, at, &mut rows.fields.columns, &self.values) {
                Some((end, 0)) if matches!(bytes.get(end), Some(b'\n' | b'\r')) => {
                    rows.accept();
                    end
                }
                _ => {
                    let end = lines::end(bytes, at);
                    // Files that were joined keep their byte order marks, and lines cut from an array their commas.
                    let line = text[at..end].trim_start_matches('\u{feff}').trim_ascii_end();
                    rows.undo();
                    if !line.is_empty() {
                        let record = line.strip_suffix(',').filter(|record| record.ends_with('}')).unwrap_or(line);
                        self.read_record(record, &bytes[at..end], rows);
                    }
                    end
                }
            };
            rows.line += 1;
            at = lines::past_break(bytes, end);
        }
    }

    fn read_values(&mut self, text: &str, must_close: bool, rows: &mut Rows) {
        let (bytes, mut at, mut intact) = (text.as_bytes(), 0, true);
        loop {
            let start = frame::start(bytes, at);
            rows.line += lines::count(&bytes[at..start]);
            if let Some((end, breaks)) = self.shapes.read(text, start, &mut rows.fields.columns, &self.values) {
                rows.accept();
                (at, intact, rows.line) = (end, true, rows.line + breaks);
                continue;
            }
            rows.undo();
            let Some(record) = frame::next(bytes, at, true) else { break };
            intact = self.read_record(&text[record.clone()], &bytes[record.clone()], rows);
            (at, rows.line) = (record.end, rows.line + lines::count(&bytes[record]));
        }
        if must_close && intact && !bytes[at..].contains(&b']') {
            let help = "the input may have been cut short; if it is whole, add the `]`";
            rows.reject(Fault::new("the array of records is not closed", help), bytes[at..].trim_ascii());
        }
    }

    /// Adds the values of the message at `place`. A zero byte after it keeps the fast path out of the next.
    #[inline(always)]
    pub fn read_message(&mut self, text: &str, place: Range<usize>, rows: &mut Rows) -> Result<(), Fault> {
        match self.shapes.read(text, place.start, &mut rows.fields.columns, &self.values) {
            Some((end, _)) if end == place.end => Ok(()),
            _ => self.read_unusual_message(&text[place], rows),
        }
    }

    #[inline(never)]
    fn read_unusual_message(&mut self, message: &str, rows: &mut Rows) -> Result<(), Fault> {
        rows.undo();
        if message.is_empty() {
            return Err(Fault::new("the message is empty", "send a JSON object, or a tombstone"));
        }
        self.values.record(message, &mut rows.fields, &mut self.members)?;
        self.shapes.learn(message, &self.members, &rows.fields, &self.values);
        Ok(())
    }

    /// Whether the record was good.
    #[inline(never)]
    fn read_record(&mut self, record: &str, raw: &[u8], rows: &mut Rows) -> bool {
        match self.values.record(record, &mut rows.fields, &mut self.members) {
            Ok(()) => {
                self.shapes.learn(record, &self.members, &rows.fields, &self.values);
                rows.accept();
                true
            }
            Err(fault) => {
                rows.reject(fault, raw);
                false
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use weir_record::{Schema, Type};

    use super::*;
    use crate::scalar::Scalars;

    const KEYS: [&str; 8] = ["s", "i", "f", "a_key_longer_than_one_step", "ts", "list", "any", "unknown"];
    const USUAL: [&str; 8] = ["\"é\"", "1234567890123", "-2.50", "7", "1700000000000", "[1,2]", "{\"a\": 1}", "\"x\""];
    #[rustfmt::skip]
    const ODD: [&str; 27] = [
        "null", "true", "0", "-0", "01", "1.", "-", "1e3", "3.0", "1.5E-2", "2147483648", "9223372036854775807",
        "99999999999999999999", "0.30000000000000004", "NaN", "[", "[null]", " 5", "",
        r#""""#, r#""a\"b\n""#, r#""\ud800""#, "\"tab\t\"", r#""open"#, r#""12""#, r#""2024-01-31T00:00:00Z""#,
        r#""a string that is longer than the sixty-four bytes that one step looks at""#,
    ];

    fn line(random: &mut Rng) -> String {
        let mut members = Vec::new();
        for (key, usual) in KEYS.iter().zip(USUAL) {
            let value = if random.u8(..12) == 0 { ODD[random.usize(..ODD.len())] } else { usual };
            let copies = [0, 0, 2].get(random.usize(..60)).map_or(1, |copies| *copies);
            let space = if random.u8(..40) == 0 { " " } else { "" };
            members.extend(std::iter::repeat_n(format!("\"{key}\":{space}{value}"), copies));
        }
        let end = ["", "}}", "} ", "}x"].get(random.usize(..80)).unwrap_or(&"}");
        format!("{{{}{end}\n", members.join(","))
    }

    #[test]
    fn the_fast_path_agrees_with_the_general_reader() {
        let list = Type::List(Box::new(Type::Int64));
        let types = [Type::String, Type::Int64, Type::Float64, Type::Int32, Type::Timestamp, list, Type::Json];
        let mut random = Rng::with_seed(4);
        for round in 0..40 {
            let inferred = round % 4 == 0;
            let mut schema = Schema::of(KEYS.into_iter().zip(types.clone()));
            if inferred {
                schema.fields[4].ty = Type::Int64;
                schema.fields.extend(Schema::of([("unknown", Type::String)]).fields);
            }
            let reader = || JsonReader {
                layout: Layout::JsonLines,
                values: Values::new(Scalars { inferred, ..Scalars::default() }, false),
                shapes: Shapes::default(),
                members: Vec::new(),
            };
            let bits = random.u8(..);
            let needed = Vec::from_iter((0..8).map(|at| bits >> at & 1 == 1));
            let [mut fast, mut general] = [(); 2].map(|()| Rows::new(&schema, &needed));
            let lines = Vec::from_iter((0..500).map(|_| line(&mut random)));
            reader().read(&lines.concat(), true, &mut fast);
            // A new reader knows no shape.
            lines.iter().for_each(|line| reader().read(line, true, &mut general));
            let [fast, general] = [fast, general].map(|mut rows| rows.finish().unwrap());
            assert!(fast.batch.rows() > 100 && fast.unreadable.len() > 100);
            assert_eq!(fast.unreadable, general.unreadable);
            assert_eq!(format!("{:?}", fast.batch.to_rows()), format!("{:?}", general.batch.to_rows()));
        }
    }
}
