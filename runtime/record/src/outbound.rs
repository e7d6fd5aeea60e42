//! A batch on its way to another process, where each byte is copied and encrypted several times over.
//!
//! So integers go as narrow as their spread allows, and texts with lengths in place of offsets. Columns with nulls, and
//! those of other types, go as Arrow IPC.

use std::sync::{Arc, OnceLock};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, Int64Array, NullArray, StringArray};
use arrow_buffer::{ArrowNativeType, Buffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::DataType;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::{Batch, Marks, Result};

/// It is encoded only once, though timely serializes it twice: for its length, and for its bytes.
#[derive(Clone, Debug)]
pub struct Outbound(Batch, OnceLock<Result<Slim>>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Slim {
    rows: u32,
    columns: Vec<Column>,
    times: Option<Integers>,
    /// Those that are [`Column::Other`], if any is.
    others: Option<Blob>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Column {
    Skipped,
    Integers(Integers),
    Text { lengths: Integers, bytes: Blob },
    Other,
}

/// The first, and how far each is from that, in 0, 1, 2, 4 or 8 bytes. Both ends run one binary, so have one byte order.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Integers(i64, Blob);

/// Serde would otherwise treat it byte by byte.
#[derive(Clone, Debug)]
struct Blob(Buffer);

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(deserializer).map(|bytes| Self(Buffer::from(bytes)))
    }
}

impl Integers {
    fn of(values: impl Iterator<Item = i64> + Clone) -> Self {
        let first = values.clone().next().unwrap_or(0);
        let distances = values.map(move |value| value.wrapping_sub(first));
        let (any, spread) = distances.clone().fold((0, 0), |(any, spread), it| (any | it, spread | (it ^ (it >> 63))));
        let bytes = match spread {
            _ if any == 0 => Buffer::default(),
            ..0x80 => Vec::from_iter(distances.map(|it| it as i8)).into(),
            0x80..0x8000 => Vec::from_iter(distances.map(|it| it as i16)).into(),
            0x8000..0x8000_0000 => Vec::from_iter(distances.map(|it| it as i32)).into(),
            _ => Vec::from_iter(distances).into(),
        };
        Self(first, Blob(bytes))
    }

    fn values(&self, rows: usize) -> Option<Vec<i64>> {
        fn widen<T: ArrowNativeType + Into<i64>>(Integers(first, Blob(bytes)): &Integers) -> Vec<i64> {
            bytes.typed_data::<T>().iter().map(|&distance| first.wrapping_add(distance.into())).collect()
        }
        match self.1.0.len() {
            0 => Some(vec![self.0; rows]),
            length if length == rows => Some(widen::<i8>(self)),
            length if length == 2 * rows => Some(widen::<i16>(self)),
            length if length == 4 * rows => Some(widen::<i32>(self)),
            length if length == 8 * rows => Some(widen::<i64>(self)),
            _ => None,
        }
    }
}

impl Column {
    fn of(column: &ArrayRef) -> Self {
        match column.data_type() {
            DataType::Null => Self::Skipped,
            _ if column.null_count() > 0 => Self::Other,
            DataType::Int64 => {
                Self::Integers(Integers::of(column.as_primitive::<Int64Type>().values().iter().copied()))
            }
            DataType::Utf8 => {
                let texts = column.as_string::<i32>();
                let (offsets, rows) = (texts.value_offsets(), texts.len());
                let lengths = Integers::of(offsets.iter().zip(&offsets[1..]).map(|(start, end)| (end - start).into()));
                let (start, end) = (offsets[0] as usize, offsets[rows] as usize);
                Self::Text { lengths, bytes: Blob(texts.values().slice_with_length(start, end - start)) }
            }
            _ => Self::Other,
        }
    }

    fn into_array(self, rows: usize, others: &mut impl Iterator<Item = ArrayRef>) -> Option<ArrayRef> {
        Some(match self {
            Self::Skipped => Arc::new(NullArray::new(rows)),
            Self::Integers(integers) => Arc::new(Int64Array::from(integers.values(rows)?)),
            Self::Text { lengths, bytes } => {
                let lengths = lengths.values(rows)?.into_iter().map(|length| length as u32 as usize);
                Arc::new(StringArray::try_new(OffsetBuffer::try_from_lengths(lengths).ok()?, bytes.0, None).ok()?)
            }
            Self::Other => others.next().filter(|other| other.len() == rows)?,
        })
    }
}

impl Slim {
    fn of(batch: &Batch) -> Result<Self> {
        let columns = Vec::from_iter(batch.columns().iter().map(Column::of));
        let others = batch.columns().iter().zip(&columns).filter(|(_, column)| matches!(column, Column::Other));
        let others = Vec::from_iter(others.map(|(array, _)| array.clone()));
        let others = (!others.is_empty()).then(|| Batch::new(batch.rows(), others).to_ipc()).transpose()?;
        let times = batch.times.as_ref().map(|times| Integers::of(times.iter().copied()));
        Ok(Self { rows: batch.rows() as u32, columns, times, others: others.map(|bytes| Blob(bytes.into())) })
    }

    fn into_batch(self) -> Option<Batch> {
        let others = self.others.map_or(Some(Batch::default()), |bytes| Batch::from_ipc(&bytes.0))?;
        let (rows, mut others) = (self.rows as usize, others.columns().iter().cloned());
        let columns = self.columns.into_iter().map(|column| column.into_array(rows, &mut others));
        let mut batch = Batch::new(rows, columns.collect::<Option<_>>()?);
        batch.times = self.times.map_or(Some(None), |times| times.values(rows).map(ScalarBuffer::from).map(Some))?;
        Some(batch)
    }
}

impl From<Batch> for Outbound {
    fn from(batch: Batch) -> Self {
        Self(batch, OnceLock::new())
    }
}

impl From<Outbound> for Batch {
    fn from(outbound: Outbound) -> Self {
        outbound.0
    }
}

impl Serialize for Outbound {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let slim = self.1.get_or_init(|| Slim::of(&self.0)).as_ref().map_err(ser::Error::custom)?;
        (slim, &self.0.marks).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Outbound {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (slim, marks): (Slim, Marks) = Deserialize::deserialize(deserializer)?;
        let batch = slim.into_batch().ok_or_else(|| de::Error::custom("its columns do not fit its rows"))?;
        batch.with_read_marks(marks).map(Self::from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Schema, Type, Value};

    #[test]
    fn a_batch_arrives_as_it_was_whatever_its_spread() {
        let types = [Type::Int64, Type::String, Type::Bool, Type::Int64, Type::Float64];
        let (schema, mut random) = (Schema::of(types.map(|ty| ("", ty))), fastrand::Rng::with_seed(1));
        for _ in 0..2000 {
            let (bits, first) = (random.u32(..64), random.i64(..) >> random.u32(..64));
            let mut row = |_| {
                let edge =
                    [(1_i64 << bits).wrapping_neg(), (1_i64 << bits).wrapping_sub(1), 1 << bits, 0][random.usize(..4)];
                let (number, text) = (first.wrapping_add(edge), "é".repeat(random.usize(..=bits as usize * 3)));
                let maybe = if random.u8(..8) == 0 { Value::Null } else { Value::Int(edge) };
                vec![Value::Int(number), text[..].into(), Value::Null, maybe, Value::Float(number as f64)]
            };
            let rows = Vec::from_iter((0..1 + bits % 7).map(&mut row));
            let mut batch = Batch::from_rows(&schema, &rows).keep_only(&[true, true, false, true, true]);
            batch.times = Some(batch.columns()[0].as_primitive::<Int64Type>().values().clone());
            batch.marks.push(rows.len() as u32, first);
            let (head, tail) = batch.split_at(random.usize(..3));
            for batch in [head].into_iter().chain(tail) {
                let bytes = postcard::to_stdvec(&Outbound::from(batch.clone())).unwrap();
                let copy = Batch::from(postcard::from_bytes::<Outbound>(&bytes).unwrap());
                assert_eq!((copy.columns(), &copy.times, &copy.marks), (batch.columns(), &batch.times, &batch.marks));
            }
        }
    }
}
