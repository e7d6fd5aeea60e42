//! The module's side of `wit/functions.wit`.

#![allow(missing_docs)]

use std::cell::RefCell;
use std::marker::PhantomData;

use self::bindings::exports::weir::functions::{fold, module, process, sink, source, transform};
use self::bindings::weir::functions::{host, types};
use crate::function::{Entry, Instance};
use crate::wire::{Batch, Call, Column, Field, FunctionKind, Kind, Outcome, Shape, StateKind};
use crate::{Error, Subtask};

#[allow(clippy::undocumented_unsafe_blocks, clippy::too_many_arguments)]
pub mod bindings {
    wit_bindgen::generate!({ path: "wit", world: "functions", pub_export_macro: true, export_macro_name: "export_world" });
}

/// The list that `export!` makes.
pub trait Functions {
    const ALL: &[Entry];
}

pub struct Component<F>(PhantomData<F>);

thread_local! {
    static OPENED: RefCell<Option<Box<dyn Instance>>> = const { RefCell::new(None) };
}

impl<F: Functions> module::Guest for Component<F> {
    fn describe() -> Vec<module::Signature> {
        let describe = |entry: &Entry| {
            let kind = match entry.kind {
                FunctionKind::Map => module::FunctionKind::Map,
                FunctionKind::Filter => module::FunctionKind::Filter,
                FunctionKind::FlatMap => module::FunctionKind::FlatMap,
                FunctionKind::Key => module::FunctionKind::Key,
                FunctionKind::Reduce => module::FunctionKind::Reduce,
                FunctionKind::Partition => module::FunctionKind::Partition,
                FunctionKind::Migrate => module::FunctionKind::Migrate,
                FunctionKind::Process | FunctionKind::Window | FunctionKind::Source | FunctionKind::Sink => {
                    return None;
                }
            };
            let (own, config) = (entry.describe)();
            let [input, output, config] = [own.input, own.output, config].map(Into::into);
            Some(module::Signature { name: entry.name.into(), kind, input, output, config })
        };
        F::ALL.iter().filter_map(describe).collect()
    }

    fn open(function: String, config: types::Batch, subtask: module::Subtask) -> Result<(), types::Error> {
        std::panic::set_hook(Box::new(|panic| {
            let place = panic.location().map(|place| format!(" at {place}")).unwrap_or_default();
            let payload = panic.payload();
            let message = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref().map(String::as_str));
            host::explain_trap(&format!("panicked{place}: {}", message.unwrap_or("no message")));
        }));
        let entry = F::ALL.iter().find(|entry| entry.name == function).ok_or(Error::from("no such function"))?;
        // A config may borrow from its columns for as long as the instance lives.
        let config = Box::leak(Box::new(config.into()));
        OPENED.set(Some((entry.open)(config, Subtask { index: subtask.index, count: subtask.count })?));
        Ok(())
    }

    fn close() -> Result<(), types::Error> {
        let closed = OPENED.take().map_or(Ok(()), Instance::close);
        // A last line without a newline would otherwise never reach the log.
        let _ = std::io::Write::flush(&mut std::io::stdout());
        Ok(closed?)
    }
}

impl<F> transform::Guest for Component<F> {
    fn apply(input: types::Batch) -> types::Outcome {
        run(&Call { input: input.into(), ..Call::default() }).into()
    }

    fn partition(keys: types::Batch, partitions: u32) -> types::Outcome {
        run(&Call { input: keys.into(), partitions, ..Call::default() }).into()
    }
}

impl<F> fold::Guest for Component<F> {
    fn reduce(accumulators: types::Batch, input: types::Batch, slots: Vec<u8>) -> types::Outcome {
        run(&Call { input: input.into(), stored: accumulators.into(), slots, ..Call::default() }).into()
    }

    fn accumulate(
        accumulators: types::Batch,
        input: types::Batch,
        count: u32,
        slots: Vec<u8>,
        sources: Vec<u8>,
    ) -> Result<types::Batch, types::Failure> {
        let (stored, steps) = (accumulators.into(), Some((count as usize, sources)));
        Ok(run_whole(&Call { input: input.into(), stored, slots, steps, ..Call::default() })?.records.into())
    }
}

impl<F: Functions> process::Guest for Component<F> {
    fn describe() -> Vec<process::Signature> {
        let state = |(name, kind, types): (&str, StateKind, Vec<Field>)| process::StateSignature {
            name: name.into(),
            kind: kind.into(),
            types: types.into_iter().map(Into::into).collect(),
        };
        let describe = |entry: &Entry| {
            let (own, config) = (entry.describe)();
            process::Signature {
                name: entry.name.into(),
                is_window: matches!(entry.kind, FunctionKind::Window),
                input: own.input.into(),
                right: own.right.map(Into::into),
                key: own.key.into(),
                output: own.output.into(),
                side_outputs: own.side_outputs.into_iter().map(|(name, shape)| (name.into(), shape.into())).collect(),
                config: config.into(),
                states: own.states.into_iter().map(state).collect(),
                has_timers: own.has_timers,
            }
        };
        F::ALL
            .iter()
            .filter(|entry| matches!(entry.kind, FunctionKind::Process | FunctionKind::Window))
            .map(describe)
            .collect()
    }

    fn run(
        events: Vec<u8>,
        keys: types::Batch,
        input: types::Batch,
        now: i64,
    ) -> Result<process::Effects, types::Failure> {
        let done = run_whole(&Call { input: input.into(), stored: keys.into(), events, now, ..Call::default() })?;
        let outputs = [(done.records, done.parents)].into_iter().chain(done.side_outputs);
        let outputs = outputs.map(|(records, parents)| (records.into(), parents)).collect();
        Ok(process::Effects { consumed: done.consumed as u32, outputs, changes: done.changes })
    }
}

impl<F: Functions> source::Guest for Component<F> {
    fn describe() -> Vec<source::Signature> {
        let describe = |entry: &Entry| {
            let (own, config) = (entry.describe)();
            let [output, position, config] = [own.output, own.position, config].map(Into::into);
            source::Signature { name: entry.name.into(), output, position, config }
        };
        F::ALL.iter().filter(|entry| matches!(entry.kind, FunctionKind::Source)).map(describe).collect()
    }

    fn read(position: types::Batch) -> Result<source::Portion, types::Error> {
        let done = run_whole(&Call { input: position.into(), ..Call::default() }).map_err(|failure| failure.error)?;
        Ok(source::Portion { records: done.records.into(), position: done.position.into() })
    }
}

impl<F: Functions> sink::Guest for Component<F> {
    fn describe() -> Vec<sink::Signature> {
        let describe = |entry: &Entry| {
            let (own, config) = (entry.describe)();
            sink::Signature { name: entry.name.into(), input: own.input.into(), config: config.into() }
        };
        F::ALL.iter().filter(|entry| matches!(entry.kind, FunctionKind::Sink)).map(describe).collect()
    }

    fn write(input: types::Batch) -> Vec<types::Failure> {
        run(&Call { input: input.into(), ..Call::default() }).failures.into_iter().map(failure).collect()
    }

    fn flush() -> Result<(), types::Error> {
        Ok(with_opened(|instance| instance.flush())?)
    }
}

fn with_opened<T>(action: impl FnOnce(&mut dyn Instance) -> T) -> T {
    OPENED.with_borrow_mut(|opened| action(opened.as_deref_mut().unwrap_or_else(|| crate::function::never())))
}

fn run(call: &Call) -> Outcome {
    with_opened(|instance| instance.call(call))
}

/// Makes a call that its first failure undoes.
fn run_whole(call: &Call) -> Result<Outcome, types::Failure> {
    let mut outcome = run(call);
    outcome.failures.pop().map_or(Ok(outcome), |failed| Err(failure(failed)))
}

fn failure((row, error): (usize, Error)) -> types::Failure {
    types::Failure { row: row as u32, error: error.into() }
}

impl From<Outcome> for types::Outcome {
    fn from(Outcome { consumed, records, parents, failures, .. }: Outcome) -> Self {
        Self {
            consumed: consumed as u32,
            records: records.into(),
            parents,
            failures: failures.into_iter().map(failure).collect(),
        }
    }
}

impl From<Batch> for types::Batch {
    fn from(batch: Batch) -> Self {
        let column = |Column { validity, offsets, values }| types::Column { validity, offsets, values };
        Self { rows: batch.rows as u32, columns: batch.columns.into_iter().map(column).collect() }
    }
}

impl From<types::Batch> for Batch {
    fn from(batch: types::Batch) -> Self {
        let column = |types::Column { validity, offsets, values }| Column { validity, offsets, values };
        Self { rows: batch.rows as usize, columns: batch.columns.into_iter().map(column).collect() }
    }
}

impl From<Error> for types::Error {
    fn from(Error { message, temporary }: Error) -> Self {
        Self { message, temporary }
    }
}

impl From<Shape> for types::Shape {
    fn from(shape: Shape) -> Self {
        Self { bare: shape.bare, fields: shape.fields.into_iter().map(Into::into).collect() }
    }
}

impl From<Field> for types::Field {
    fn from(Field { name, kind, optional, children }: Field) -> Self {
        Self { name: name.into(), kind: kind.into(), optional, children }
    }
}

macro_rules! same_cases {
    ($from:ident => $to:ty: $($case:ident),*) => {
        impl From<$from> for $to {
            fn from(case: $from) -> Self {
                match case {
                    $($from::$case => Self::$case),*
                }
            }
        }
    };
}

same_cases!(Kind => types::Kind: Bool, Int32, Int64, Float64, String, Bytes, Timestamp, Json, List, Struct);
same_cases!(StateKind => process::StateKind: Value, List, Map, Broadcast);
