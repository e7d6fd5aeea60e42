//! Writes records as messages. A value that its Avro type would change is refused.

use weir_record::{Batch, Schema};

use super::binary::{put_bytes, put_items, put_long};
use super::fitting::{Put, Slot, Source, fit};
use super::logical::{put_decimal, put_uuid};
use super::schema::{AvroSchema, Length};
use crate::Payloads;
use crate::fault::quoted;
use crate::message::Gap;
use crate::scalar::number::exact_float;
use crate::scalar::time::DAY;
use crate::view::{Cells, View};

/// Encodes a stream's records with one schema.
pub struct AvroEncoder {
    fields: Schema,
    frame: [u8; 5],
    sources: Vec<Source>,
}

impl AvroEncoder {
    /// An encoder for the schema that the registry knows by `id`.
    ///
    /// # Errors
    /// With why the schema cannot hold records of these fields.
    pub fn new(schema: &AvroSchema, id: u32, fields: &Schema) -> Result<Self, String> {
        let [a, b, c, d] = id.to_be_bytes();
        Ok(Self { fields: fields.clone(), frame: [0, a, b, c, d], sources: fit(schema, fields)? })
    }

    /// Replaces the contents of `out` with a value for each record.
    pub fn encode(&self, batch: &Batch, out: &mut Payloads) {
        let views = View::all(&self.fields, batch.columns());
        out.fill(batch.rows(), |row, out| {
            out.extend_from_slice(&self.frame);
            record(&self.sources, |column| &views[column], row, out).map_err(Gap::Refused)
        });
    }
}

#[inline(always)]
fn record<'a>(
    sources: &[Source],
    view: impl Fn(usize) -> &'a View<'a>,
    row: usize,
    out: &mut Vec<u8>,
) -> Result<(), String> {
    for source in sources {
        match source {
            Source::Column(column, slot) => value(slot, view(*column), row, out)?,
            Source::Constant(bytes) => out.extend_from_slice(bytes),
        }
    }
    Ok(())
}

#[inline(always)]
fn value(slot: &Slot, view: &View<'_>, row: usize, out: &mut Vec<u8>) -> Result<(), String> {
    if view.is_null(row) {
        return slot.null.map(|branch| put_long(branch, out)).ok_or_else(|| refusal(slot, view, row));
    }
    if let Some(branch) = slot.branch {
        put_long(branch, out);
    }
    match (&slot.put, &view.cells) {
        (Put::Bool, Cells::Bool(values)) => out.push(values.value(row).into()),
        (Put::Int, Cells::Int32(values)) => put_long(values[row].into(), out),
        (Put::Long(1), Cells::Int64(values) | Cells::Timestamp(values)) => put_long(values[row], out),
        (Put::Double, Cells::Float64(values)) => out.extend_from_slice(&values[row].to_le_bytes()),
        (Put::Bytes(length), Cells::String(texts) | Cells::Bytes(texts)) => {
            put_bytes(texts.value(row), *length, out).ok_or_else(|| refusal(slot, view, row))?;
        }
        _ => return unusual(slot, view, row, out),
    }
    Ok(())
}

#[inline(never)]
fn unusual(slot: &Slot, view: &View<'_>, row: usize, out: &mut Vec<u8>) -> Result<(), String> {
    let range = |offsets: &[i32]| offsets[row] as usize..offsets[row + 1] as usize;
    match (&slot.put, &view.cells) {
        (Put::Record(sources), Cells::Struct(object)) => record(sources, |column| object.view(column), row, out),
        (Put::List(item), Cells::List(offsets, items)) => {
            put_items(range(offsets), out, |row, out| value(item, items, row, out))
        }
        (Put::Map(item), Cells::List(offsets, entries)) => put_items(range(offsets), out, |entry, out| {
            if let Cells::Struct(object) = &entries.cells
                && let Cells::String(keys) = &object.view(0).cells
                && !(entries.is_null(entry) || object.view(0).is_null(entry))
            {
                put_bytes(keys.value(entry), Length::Prefixed, out);
                return value(item, object.view(1), entry, out);
            }
            Err(refusal(slot, view, row))
        }),
        _ => convert(&slot.put, view, row, out).ok_or_else(|| refusal(slot, view, row)),
    }
}

/// Writes a scalar as another type, or gives `None` if it would not be the same.
fn convert(put: &Put, view: &View<'_>, row: usize, out: &mut Vec<u8>) -> Option<()> {
    let whole = || match view.cells {
        Cells::Int32(values) => Some(values[row].into()),
        Cells::Int64(values) | Cells::Timestamp(values) => Some(values[row]),
        _ => None,
    };
    let float = || if let Cells::Float64(values) = view.cells { Some(values[row]) } else { exact_float(whole()?) };
    let int = |value: i64| i32::try_from(value).ok().map(i64::from);
    match (put, &view.cells) {
        (Put::Int, _) => put_long(int(whole()?)?, out),
        (Put::Long(unit), _) => put_long(whole()?.checked_mul(*unit)?, out),
        (Put::Date, _) => put_long(int(whole().filter(|time| time % DAY == 0)? / DAY)?, out),
        (Put::Double, _) => out.extend(float()?.to_le_bytes()),
        (Put::Float, _) => out.extend(narrow(float()?)?.to_le_bytes()),
        (Put::Bytes(length), Cells::Json(values)) => put_bytes(values.value(row).as_bytes(), *length, out)?,
        (Put::Enum(symbols), Cells::String(texts)) => put_long(*symbols.get(texts.value(row))?, out),
        (Put::Uuid, Cells::String(texts)) => put_uuid(texts.value(row), out)?,
        (Put::Decimal(decimal), _) => put_decimal(&bare(view, row), *decimal, out)?,
        _ => return None,
    }
    Some(())
}

/// The 32-bit float that has the same value, or prints the same, as `0.1` does.
fn narrow(value: f64) -> Option<f32> {
    let narrow = value as f32;
    let is_same =
        value.is_nan() || f64::from(narrow) == value || zmij::Buffer::new().format(narrow).parse() == Ok(value);
    is_same.then_some(narrow)
}

fn bare(view: &View<'_>, row: usize) -> String {
    let mut text = Vec::new();
    view.write_bare(row, &mut text);
    String::from_utf8(text).unwrap_or_default()
}

#[cold]
fn refusal(slot: &Slot, view: &View<'_>, row: usize) -> String {
    let value = if view.is_null(row) { "null".into() } else { quoted(&bare(view, row)) };
    format!("field {} has {value}, which its Avro type, {}, cannot hold", quoted(&slot.path), slot.target)
}
