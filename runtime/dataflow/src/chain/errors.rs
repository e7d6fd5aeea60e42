//! What becomes of a record that a step cannot deal with: it fails the job, or is set aside.

use weir_connectors::Rejected;
use weir_operators::{Rejection, Subject};
use weir_plan::{Node, OnError, Side, Step};
use weir_record::{Batch, Blame, Report, Result, Schema, Value, shortened};

const SET_ASIDE: &str = "to set such records aside and go on, add `on_error: dead_letter` to the step";

pub struct ErrorPolicy {
    step: Step,
    /// The fields of the step's records, by side.
    schemas: [Schema; 2],
    /// How many of the latest records have failed.
    in_a_row: u64,
    /// Why the first record was set aside, until that is asked for.
    first_error: Option<String>,
    has_set_aside: bool,
}

/// A bad record, from a source or an operator.
struct Bad {
    /// Its place among the records of this turn, good and bad.
    index: usize,
    message: String,
    help: Option<String>,
    temporary: bool,
    record: Vec<u8>,
    position: Option<String>,
}

impl ErrorPolicy {
    pub fn new(step: &Step, node: &Node) -> Self {
        let schemas = [Side::Left, Side::Right].map(|side| node.fields(side));
        Self { step: step.clone(), schemas, in_a_row: 0, first_error: None, has_set_aside: false }
    }

    pub fn take_first_error(&mut self) -> Option<String> {
        self.first_error.take()
    }

    /// The entries for the records that a source could not read, beside `good` ones.
    pub fn unreadable(&mut self, good: usize, rejected: Vec<Rejected>) -> Result<Batch> {
        let records = good + rejected.len();
        let bad =
            rejected.into_iter().enumerate().map(|(earlier, Rejected { after, position, message, help, raw })| Bad {
                index: after + earlier,
                message,
                help,
                temporary: false,
                record: raw,
                position: Some(position),
            });
        entries(&self.step, &mut self.in_a_row, "cannot read a record", records, bad)
    }

    /// The entries for what an operator rejected, among the `dealt_with` rows of `input` and timers of one turn.
    pub fn rejected(
        &mut self,
        side: Side,
        input: &Batch,
        dealt_with: usize,
        rejections: Vec<Rejection>,
    ) -> Result<Batch> {
        if let Some(first) = rejections.first().filter(|_| !self.has_set_aside) {
            (self.first_error, self.has_set_aside) = (Some(first.message.clone()), true);
        }
        let is_timer = matches!(rejections.first(), Some(Rejection { subject: Subject::Timer(..), .. }));
        let bad = rejections.into_iter().map(|rejection| {
            let (record, position) = match &rejection.subject {
                Subject::Row(row) => shown(&self.schemas[side as usize], input, *row),
                Subject::Timer(schema, timer) => shown(schema, timer, 0),
            };
            let (index, Rejection { message, help, temporary, .. }) = (rejection.row(), rejection);
            Bad { index, message, help, temporary, record, position }
        });
        let failed = if is_timer { "failed on a timer" } else { "failed on a record" };
        entries(&self.step, &mut self.in_a_row, failed, dealt_with, bad)
    }

    /// The entries for records that came too late.
    pub fn late(&self, records: &Batch) -> Batch {
        let entries = (0..records.rows()).map(|row| {
            let (record, position) = shown(&self.schemas[0], records, row);
            let message = "it came too late: the watermark had passed its time".into();
            entry(&self.step, Bad { index: row, message, help: None, temporary: false, record, position })
        });
        Batch::from_rows(&weir_plan::error_columns(), &Vec::from_iter(entries))
    }
}

/// A record as JSON, and where it was read.
fn shown(schema: &Schema, batch: &Batch, row: usize) -> (Vec<u8>, Option<String>) {
    (
        weir_formats::record_to_json(schema, batch, row).into_bytes(),
        batch.origin.as_ref().map(|origin| origin.locate(row)),
    )
}

fn entries(
    step: &Step,
    in_a_row: &mut u64,
    failed: &str,
    records: usize,
    bad: impl Iterator<Item = Bad>,
) -> Result<Batch> {
    let (mut entries, mut next) = (Vec::new(), 0);
    for bad in bad {
        *in_a_row = if bad.index == next { *in_a_row + 1 } else { 1 };
        next = bad.index + 1;
        match step.on_error {
            _ if bad.temporary => {
                return Err(report(step, failed, bad, "see to the cause, if it lasts").blamed(Blame::Temporary));
            }
            OnError::Fail => return Err(report(step, failed, bad, SET_ASIDE)),
            OnError::SetAside { max_errors, .. } if *in_a_row >= max_errors => {
                let failed = format!("failed on {max_errors} records in a row, most lately on this one");
                return Err(report(
                    step,
                    &failed,
                    bad,
                    "if so many bad records are to be expected, raise `max_errors`",
                ));
            }
            OnError::SetAside { .. } => entries.push(entry(step, bad)),
        }
    }
    if next < records {
        *in_a_row = 0;
    }
    Ok(if entries.is_empty() { Batch::default() } else { Batch::from_rows(&weir_plan::error_columns(), &entries) })
}

/// The record as text, with each byte that is not UTF-8 as `\xNN`.
fn escaped(record: &[u8]) -> String {
    record
        .utf8_chunks()
        .flat_map(|chunk| [chunk.valid().to_owned(), chunk.invalid().escape_ascii().to_string()])
        .collect()
}

fn entry(step: &Step, bad: Bad) -> Vec<Value> {
    let text = escaped(&bad.record);
    let raw = if text.as_bytes() == bad.record { Value::Null } else { Value::Bytes(bad.record) };
    vec![
        step.name.as_str().into(),
        Value::Text(bad.message),
        Value::Text(text),
        bad.position.map_or(Value::Null, Value::Text),
        raw,
    ]
}

fn report(step: &Step, failed: &str, bad: Bad, otherwise: &str) -> Report {
    let report = Report::failed(format!("step `{}` {failed}", step.name))
        .detail(bad.message)
        .detail(format!("record: {}", shortened(&escaped(&bad.record))));
    if step.place.is_empty() {
        return bad.help.into_iter().fold(report.at(bad.position.unwrap_or_default()), Report::help);
    }
    let report = match bad.position {
        Some(position) => report.at(position).detail(format!("the step is at {}", step.place)),
        None => report.at(&step.place),
    };
    report.help(bad.help.map_or_else(|| otherwise.into(), |help| format!("{help}; or, {otherwise}")))
}
