//! Shows a few of a stage's records each time that someone asks. Until then it looks at none.

use weir_plan::{Operation, Plan, Port, Side};
use weir_record::{Batch, Schema, Type, Value};

use crate::worker::Context;
use crate::{Event, Output};

/// What one request gets from all of a step's subtasks together; but each gives at least one record.
const RECORDS: usize = 8;
const BYTES: usize = 64 << 10;

/// A longer record is given as `{"cut": START}`, which is still JSON.
const RECORD_BYTES: usize = 16 << 10;

pub struct Sampler {
    taps: Vec<Tap>,
    subtasks: usize,
    is_sink: bool,
}

struct Tap {
    output: Output,
    schema: Schema,
    /// How many requests it has heard of.
    requests: u64,
    /// How many more records it owes.
    owed: usize,
}

impl Sampler {
    pub fn new(context: &Context, plan: &Plan, node: usize) -> Self {
        let planned = &plan.nodes[node];
        let is_last = node == plan.last_node(&plan.steps[planned.step]);
        let is_sink = is_last && matches!(planned.operation, Operation::Sink(_) | Operation::Deliver(_));
        let tap = |port| {
            let schema = if is_sink && port == Port::Main { planned.fields(Side::Left) } else { planned.columns(port) };
            let output = (planned.step, port);
            Tap {
                output,
                schema,
                requests: context.orders.borrow().samples.get(&output).copied().unwrap_or(0),
                owed: 0,
            }
        };
        let taps = planned.ports().filter(|&port| is_last || port != Port::Main).map(tap).collect();
        Self { taps, subtasks: planned.parallelism, is_sink }
    }

    pub fn listen(&mut self, context: &Context) {
        let samples = &context.orders.borrow().samples;
        for tap in &mut self.taps {
            if let Some(&requests) = samples.get(&tap.output).filter(|&&requests| requests > tap.requests) {
                (tap.requests, tap.owed) = (requests, RECORDS.div_ceil(self.subtasks));
            }
        }
    }

    pub fn see_input(&mut self, context: &Context, input: &Batch) {
        if self.is_sink {
            self.see(context, Port::Main, input);
        }
    }

    pub fn see_output(&mut self, context: &Context, records: &Batch, others: &[(Port, Batch)]) {
        if !self.is_sink {
            self.see(context, Port::Main, records);
        }
        others.iter().for_each(|(port, records)| self.see(context, *port, records));
    }

    fn see(&mut self, context: &Context, port: Port, batch: &Batch) {
        let owing = self.taps.iter_mut().find(|tap| tap.owed > 0 && tap.output.1 == port && batch.rows() > 0);
        let Some(tap) = owing else { return };
        let (mut records, mut bytes) = (Vec::new(), 0);
        while tap.owed > 0 && records.len() < batch.rows() {
            let mut record = weir_formats::record_to_json(&tap.schema, batch, records.len());
            bytes += record.len();
            tap.owed = if bytes < BYTES / self.subtasks { tap.owed - 1 } else { 0 };
            if record.len() > RECORD_BYTES {
                let cut = Schema::of([("cut", Type::String)]);
                let start = format!("{}…", &record[..record.floor_char_boundary(RECORD_BYTES)]);
                record = weir_formats::record_to_json(&cut, &Batch::from_rows(&cut, &[vec![Value::Text(start)]]), 0);
            }
            records.push(record);
        }
        context.shared.report(Event::Sample { output: tap.output, subtask: context.subtask, records });
    }
}
