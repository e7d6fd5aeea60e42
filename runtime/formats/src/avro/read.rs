//! Reads messages into columns, each by the plan for its schema.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use weir_record::{Result, Schema};

use super::binary::{Input, Read, corrupt};
use super::json::{ToJson, skip};
use super::logical;
use super::plan::{AvroPlan, Member, Step};
use crate::columns::Column;
use crate::fault::{Fault, Misfit};
use crate::message::each_message;
use crate::rows::{Decoded, Rows};
use crate::scalar::Scalars;
use crate::scalar::number::{Decimal, exact_float};
use crate::scalar::time::DAY;

/// What all messages of a batch may unfold to. A column's offsets have 31 bits.
const BATCH_ALLOWANCE: usize = 1 << 30;

/// Decodes the messages of one split.
pub struct AvroDecoder {
    plans: HashMap<u32, Result<Arc<AvroPlan>, Fault>>,
    rows: Rows,
}

/// The id of a message's schema, and its record.
#[inline(always)]
fn unframe(payload: &[u8]) -> Option<(u32, &[u8])> {
    // An id is a positive `int` of Java.
    let ([0, id @ ..], record) = payload.split_first_chunk::<5>()? else { return None };
    (id[0] < 0x80).then_some((u32::from_be_bytes(*id), record))
}

#[cold]
fn unframed(payload: &[u8]) -> Fault {
    let help = match payload {
        [b'{', ..] => "it looks like JSON; check `format`",
        [b'O', b'b', b'j', 1, ..] => "it is an Avro container file; have its producer use the registry's serializer",
        _ => "check `format`, and that its producer puts the id before the record, not in a header",
    };
    Fault::new("the message does not start with a zero byte and the id of an Avro schema", help)
}

impl AvroDecoder {
    /// A decoder that knows no schema yet, and may skip the fields that are not `needed`.
    pub fn new(fields: &Schema, needed: &[bool]) -> Self {
        Self { plans: HashMap::new(), rows: Rows::new(fields, needed) }
    }

    /// The ids of the schemas that it must [learn](AvroDecoder::learn) to decode these.
    pub fn unknown(&self, payloads: &[Option<&[u8]>]) -> BTreeSet<u32> {
        let mut last = None;
        let ids = payloads.iter().flatten().filter_map(|payload| Some(unframe(payload)?.0));
        ids.filter(|&id| last.replace(id) != Some(id) && !self.plans.contains_key(&id)).collect()
    }

    /// Takes the plan for a schema, or the fault of its messages. A fault counts for one batch.
    pub fn learn(&mut self, id: u32, plan: Result<Arc<AvroPlan>, Fault>) {
        self.plans.insert(id, plan);
    }

    /// As [`MessageDecoder::decode`](crate::MessageDecoder::decode).
    ///
    /// # Errors
    /// Only on a fault in Weir.
    pub fn decode(&mut self, payloads: &[Option<&[u8]>]) -> Result<Decoded> {
        let (mut last, mut scratch, mut allowance) = (None, Scratch::default(), BATCH_ALLOWANCE);
        let decoded = each_message(payloads, &mut self.rows, |_, payload, rows| {
            let (id, record) = unframe(payload).ok_or_else(|| unframed(payload))?;
            let plan = match last {
                Some((known, plan)) if known == id => plan,
                _ => last.insert((id, self.plans.get(&id))).1,
            };
            let plan = plan.ok_or_else(|| *corrupt("it is not known"))?.as_ref().map_err(Fault::clone)?;
            let mut input = Input::new(record);
            input.allowance = input.allowance.min(allowance);
            let granted = input.allowance;
            let mut reader = Reader { plan, scratch: &mut scratch };
            reader.message(&plan.root, &mut input, &mut rows.fields.columns).map_err(|fault| *fault)?;
            allowance -= granted - input.allowance;
            if input.rest.is_empty() { Ok(()) } else { Err(*corrupt("it goes on after the record")) }
        });
        self.plans.retain(|_, plan| plan.is_ok());
        decoded
    }
}

#[derive(Default)]
struct Scratch {
    json: ToJson,
    text: String,
}

struct Reader<'a> {
    plan: &'a AvroPlan,
    scratch: &'a mut Scratch,
}

impl Reader<'_> {
    #[inline(always)]
    fn message(&mut self, root: &Step, input: &mut Input<'_>, columns: &mut [Column]) -> Read<()> {
        match branch(root, input)? {
            Step::Record(members) => return self.record(members, input, columns),
            Step::Misfit(fault) => return Err(fault.clone()),
            _ => columns.iter_mut().for_each(Column::push_null),
        }
        Ok(())
    }

    fn record(&mut self, members: &[Member], input: &mut Input<'_>, columns: &mut [Column]) -> Read<()> {
        for member in members {
            match member {
                Member::Read(column, step) => self.value(step, input, &mut columns[*column])?,
                Member::Skip(id) => skip(&self.plan.types, *id, input, 0)?,
                Member::Absent(column, Step::Null, _) => columns[*column].push_null(),
                Member::Absent(column, step, bytes) => self.default(step, bytes, input, &mut columns[*column])?,
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn default(&mut self, step: &Step, bytes: &[u8], input: &mut Input<'_>, column: &mut Column) -> Read<()> {
        input.spend(bytes.len())?;
        let mut default = Input { rest: bytes, allowance: input.allowance };
        self.value(step, &mut default, column)?;
        input.allowance = default.allowance;
        Ok(())
    }

    #[inline(always)]
    fn value(&mut self, step: &Step, input: &mut Input<'_>, column: &mut Column) -> Read<()> {
        match branch(step, input)? {
            Step::Null => column.push_null(),
            Step::Bool => column.push_word(input.bool()?.into()),
            Step::Int => column.push_word(input.int()?),
            Step::Long => column.push_word(input.long()?),
            Step::Float => column.push_word(input.float()?.to_bits() as i64),
            Step::Double => column.push_word(input.double()?.to_bits() as i64),
            Step::Text => column.push_text(input.text()?),
            other => return self.unusual(other, input, column),
        }
        Ok(())
    }

    #[inline(never)]
    fn unusual(&mut self, step: &Step, input: &mut Input<'_>, column: &mut Column) -> Read<()> {
        let AvroPlan { types, is_inferred, .. } = self.plan;
        match step {
            Step::Bytes(length) => column.push_bytes(input.bytes(*length)?),
            Step::Date => column.push_word(input.int()? * DAY),
            Step::Time(unit) => match input.long()? {
                time if *is_inferred && time % unit != 0 => return Err(lossy(time, column)),
                time => column.push_word(time.div_euclid(*unit)),
            },
            Step::WholeAsFloat => {
                let whole = input.long()?;
                column.push_word(exact_float(whole).ok_or_else(|| lossy(whole, column))?.to_bits() as i64);
            }
            Step::Spelled(id) => {
                let text = logical::text(&types[*id], input, &mut self.scratch.text)?;
                let scalars = Scalars { inferred: *is_inferred, decimal: Decimal::Point, ..Scalars::default() };
                column.push_parsed(text, &scalars).map_err(with_help)?;
            }
            Step::Json(id) => match self.scratch.json.read(types, *id, input)? {
                "null" => column.push_null(),
                json => column.push_text(json),
            },
            Step::List(item, width) => {
                input.items(*width, |input| self.value(item, input, &mut column.inner.columns[0]))?;
                column.close();
            }
            Step::Map(value, width) => {
                let entry = &mut column.inner.columns[0];
                input.items(*width, |input| {
                    entry.inner.columns[0].push_text(input.text()?);
                    self.value(value, input, &mut entry.inner.columns[1]).map(|()| entry.close())
                })?;
                column.close();
            }
            Step::Record(members) => {
                self.record(members, input, &mut column.inner.columns)?;
                column.close();
            }
            Step::Misfit(fault) => return Err(fault.clone()),
            usual => return self.value(usual, input, column),
        }
        Ok(())
    }
}

/// The step for the value that comes next. No union holds another.
#[inline(always)]
fn branch<'a>(step: &'a Step, input: &mut Input<'_>) -> Read<&'a Step> {
    if let Step::Union(branches) = step { input.one_of(branches) } else { Ok(step) }
}

#[cold]
fn lossy(value: i64, column: &Column) -> Box<Fault> {
    with_help(Fault::misfit(Misfit::Lossy, &column.label, &column.ty, &value.to_string(), false))
}

/// The usual help names options that Avro does not have.
fn with_help(fault: Fault) -> Box<Fault> {
    Fault { help: "give the field a type in `schema` that holds it".into(), ..fault }.into()
}
