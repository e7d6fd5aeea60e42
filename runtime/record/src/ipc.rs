//! A batch as bytes, as files hold it: its columns in Arrow's IPC format and, through serde, its marks too.

use std::fmt;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, RecordBatch, RecordBatchOptions};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, Field, Schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::Batch;

const TIMES: &str = "event_time";

fn encode(batch: &Batch) -> Result<Vec<u8>, ArrowError> {
    let times = batch.times.clone().map(|times| (TIMES, Arc::new(Int64Array::new(times, None)) as ArrayRef));
    let columns = batch.columns().iter().map(|column| ("", column.clone())).chain(times);
    let (fields, columns): (Vec<_>, Vec<_>) =
        columns.map(|(name, column)| (Field::new(name, column.data_type().clone(), true), column)).unzip();
    let options = RecordBatchOptions::new().with_row_count(Some(batch.rows()));
    let table = RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), columns, &options)?;
    let mut writer = StreamWriter::try_new(Vec::with_capacity(batch.size() + 1024), table.schema_ref())?;
    writer.write(&table)?;
    writer.into_inner()
}

fn decode(bytes: &[u8]) -> Result<Batch, ArrowError> {
    let table = StreamReader::try_new(bytes, None)?.next();
    let (schema, mut columns, rows) = table.ok_or_else(|| ArrowError::IpcError("no batch".into()))??.into_parts();
    let times = columns.pop_if(|_| schema.fields().last().is_some_and(|field| field.name() == TIMES));
    let mut batch = Batch::new(rows, columns);
    batch.times = times.and_then(|times| Some(times.as_primitive_opt::<Int64Type>()?.values().clone()));
    Ok(batch)
}

impl Batch {
    /// Its columns and times as an Arrow IPC stream of one batch.
    ///
    /// # Errors
    /// Only through a fault in Weir.
    pub fn to_ipc(&self) -> crate::Result<Vec<u8>> {
        Ok(encode(self)?)
    }

    /// Reads what [`Batch::to_ipc`] gave; `None` if the bytes are anything else.
    pub fn from_ipc(bytes: &[u8]) -> Option<Self> {
        decode(bytes).ok()
    }
}

/// Serde would otherwise treat the encoded columns byte by byte.
struct Columns<T>(T);

impl Serialize for Columns<&Batch> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&encode(self.0).map_err(ser::Error::custom)?)
    }
}

impl de::Visitor<'_> for Columns<()> {
    type Value = Batch;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an Arrow IPC stream")
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Batch, E> {
        decode(bytes).map_err(E::custom)
    }
}

impl<'de> Deserialize<'de> for Columns<Batch> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(Columns(())).map(Columns)
    }
}

impl Serialize for Batch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (Columns(self), &self.marks).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Batch {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (Columns(batch), marks): (Columns<Batch>, _) = Deserialize::deserialize(deserializer)?;
        batch.with_read_marks(marks)
    }
}

impl Batch {
    pub(crate) fn with_read_marks<E: de::Error>(mut self, marks: crate::Marks) -> Result<Self, E> {
        self.marks = marks;
        if self.marks.fit(self.rows()) { Ok(self) } else { Err(E::custom("its watermarks are out of place")) }
    }
}

#[cfg(test)]
mod tests {
    use crate::{Batch, Outbound, Schema, Type, Value};

    #[test]
    fn a_batch_survives_as_bytes() {
        let schema = Schema::of([("skipped", Type::Bool), ("tags", Type::List(Box::new(Type::String)))]);
        let rows = Vec::from_iter(["a", "b"].map(|tag| vec![Value::Null, Value::List(vec![tag.into(), Value::Null])]));
        let mut batch = Batch::from_rows(&schema, &rows).keep_only(&[false, true]);
        batch.times = Some(vec![5, 6].into());
        batch.marks.push(2, 4);
        let batch = batch.split_at(1).1.unwrap();

        let copy: Batch = postcard::from_bytes(&postcard::to_stdvec(&batch).unwrap()).unwrap();
        assert_eq!((copy.to_rows(), copy.times, copy.marks), (rows[1..].to_vec(), batch.times, batch.marks));
    }

    #[test]
    fn damaged_bytes_are_refused_or_give_a_sound_batch() {
        let inner = Type::Struct(Schema::of([("flag", Type::Bool), ("name", Type::String)]));
        let schema = Schema::of([("n", Type::Int64), ("items", Type::List(Box::new(inner))), ("text", Type::String)]);
        let item = Value::Struct(vec![Value::Bool(true), "é".into()]);
        let rows = [
            vec![1.into(), Value::List(vec![item, Value::Null]), "é".into()],
            vec![Value::Null, Value::Null, "".into()],
        ];
        let mut batch = Batch::from_rows(&schema, &rows);
        batch.times = Some(vec![5, 6].into());
        batch.marks.push(1, 4);
        batch.marks.push(2, 9);
        assert_damage_is_harmless(Outbound::from(batch.clone()));
        assert_damage_is_harmless(batch);
    }

    fn assert_damage_is_harmless<T: serde::Serialize + serde::de::DeserializeOwned + Into<Batch>>(batch: T) {
        let (whole, mut random, mut taken) = (postcard::to_stdvec(&batch).unwrap(), fastrand::Rng::with_seed(1), 0);
        for _ in 0..20_000 {
            let mut bytes = whole.clone();
            for _ in 0..random.usize(1..4) {
                bytes[random.usize(..whole.len())] = [0, 1, 255, random.u8(..)][random.usize(..4)];
            }
            let Ok(batch) = postcard::from_bytes::<T>(&bytes).map(Into::<Batch>::into) else { continue };
            batch.columns().iter().for_each(|column| column.to_data().validate_full().unwrap());
            assert!(batch.marks.as_slice().iter().all(|mark| mark.rows as usize <= batch.rows()));
            assert!(batch.marks.as_slice().is_sorted_by(|a, b| a.rows < b.rows && a.watermark < b.watermark));
            taken += 1;
        }
        assert!((1000..19_500).contains(&taken), "{taken} were taken");
    }
}
