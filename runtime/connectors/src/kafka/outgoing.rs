//! Turns records into messages.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, Int64Array};
use weir_record::{Batch, Result, Schema, Value, now};

use super::KafkaSink;
use super::producer::{Headers, Message};
use super::shape::Layout;
use crate::message::{Packer, Payloads};

/// For records of one schema. It holds the parts of those that were last prepared.
pub(super) struct Outgoing {
    pub schema: Schema,
    layout: Layout,
    packer: Packer,
    keys: Option<Payloads>,
    values: Payloads,
    named_headers: Vec<(String, Payloads)>,
    header_lists: Vec<ArrayRef>,
    times: Option<Int64Array>,
    now: i64,
    /// Those of the last message.
    headers: Headers,
}

impl Outgoing {
    pub fn new(sink: &KafkaSink, schema: &Schema) -> Result<Self> {
        let layout = sink.shape.layout(schema)?;
        let (packer, schema) = (sink.packing.open(&layout.value.schema)?, schema.clone());
        let keys = (!layout.key.paths.is_empty()).then(Payloads::default);
        let (values, named_headers, header_lists, times, now, headers) = Default::default();
        Ok(Self { schema, layout, packer, keys, values, named_headers, header_lists, times, now, headers })
    }

    pub fn prepare(&mut self, records: &Batch) -> Result<()> {
        let layout = &self.layout;
        self.packer.encode(&layout.value.of(records)?, &mut self.values);
        if let Some(keys) = &mut self.keys {
            keys.of_fields(&layout.key.schema, &layout.key.of(records)?);
        }
        (self.named_headers, self.header_lists) = Default::default();
        for (name, pick) in &layout.headers {
            let (field, mut values) = (pick.of(records)?, Payloads::default());
            match name {
                Some(name) => {
                    values.of_fields(&pick.schema, &field);
                    self.named_headers.push((name.clone(), values));
                }
                None => self.header_lists.extend_from_slice(field.columns()),
            }
        }
        let times = layout.timestamp.as_ref().map(|path| records.field(path)).transpose()?;
        self.times = times.map(|times| times.as_primitive::<Int64Type>().clone());
        self.now = now();
        Ok(())
    }

    /// A row's message, or why it has none.
    pub fn message(&mut self, row: usize) -> Result<Message<'_>, &str> {
        self.headers.clear();
        for (name, values) in &self.named_headers {
            self.headers.push(name, values.get(row).unwrap_or_default());
        }
        for list in self.header_lists.iter().map(|list| Value::at(list, row)) {
            for entry in list.parts() {
                let [Value::Text(name), value] = entry.parts() else { return Err("one of its headers has no name") };
                let value = match value {
                    Value::Text(text) => Some(text.as_bytes()),
                    Value::Bytes(bytes) => Some(&bytes[..]),
                    _ => None,
                };
                self.headers.push(name, value);
            }
        }
        let time = self.times.as_ref().filter(|times| times.is_valid(row)).map_or(self.now, |times| times.value(row));
        if time < 0 {
            return Err("its `timestamp` is before 1970");
        }
        let (value, key) = (self.values.get(row)?, self.keys.as_ref().map_or(Ok(None), |keys| keys.get(row))?);
        Ok(Message { key, value, headers: &self.headers, time })
    }
}
