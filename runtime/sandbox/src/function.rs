//! One function of one subtask: an instance that is opened, called, replaced after a crash, and closed.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use arrow_buffer::ToByteSlice;
use wasmtime::component::Func;
use weir_record::{
    Answer, Batch, Call, Crash, Function, Kind, Limits, ProcessCall, Report, Result, Schema, Signature, Steps, Value,
};

use crate::columns::{Flattened, Malformed};
use crate::host::{Grants, Host};
use crate::instance::Instance;
use crate::log::{hide, shorten};
use crate::module::Module;
use crate::{effects, outcome, trap, wire};

/// A call of several rows is given up after this long. No record is blamed for that: each is then tried alone.
const BATCH_TIME: Duration = Duration::from_secs(1);

/// How a function is to run.
pub struct Settings {
    /// Which function of the module.
    pub signature: Signature,
    /// A value for each field of its config.
    pub config: Vec<Value>,
    /// Texts to hide wherever the function repeats them: in its errors and its log.
    pub secrets: Vec<String>,
    /// What each instance may use.
    pub limits: Limits,
    /// What it may reach.
    pub grants: Grants,
    /// This subtask, from 0.
    pub subtask: u32,
    /// How many subtasks there are.
    pub subtasks: u32,
    /// Once set, a running call ends soon.
    pub cancelled: Arc<AtomicBool>,
    /// Takes the lines that the function prints.
    pub log: Box<dyn FnMut(Vec<String>) + Send>,
}

/// A user's function, ready to be called.
pub struct Sandboxed {
    module: Module,
    settings: Settings,
    output: Schema,
    opened: Option<Opened>,
}

struct Opened {
    instance: Instance,
    /// See [`entry_points`].
    entries: Vec<Func>,
    used: bool,
}

/// The interfaces and functions through which a kind of function is called.
pub(crate) fn entry_points(kind: Kind) -> &'static [(&'static str, &'static str)] {
    match kind {
        Kind::Map | Kind::Filter | Kind::FlatMap | Kind::Key | Kind::Window | Kind::Migrate => {
            &[(wire::TRANSFORM, "apply")]
        }
        Kind::Partition => &[(wire::TRANSFORM, "partition")],
        Kind::Reduce => &[(wire::FOLD, "reduce"), (wire::FOLD, "accumulate")],
        Kind::Process => &[(wire::PROCESS, "run")],
        Kind::Source => &[(wire::SOURCE, "read")],
        Kind::Sink => &[(wire::SINK, "write"), (wire::SINK, "flush")],
    }
}

impl Sandboxed {
    /// Starts an instance and runs the function's `open`.
    ///
    /// # Errors
    /// If either fails.
    pub fn open(module: &Module, settings: Settings) -> Result<Self> {
        let output = settings.signature.output.schema();
        let mut function = Self { module: module.clone(), settings, output, opened: None };
        function.opened = Some(function.start()?);
        Ok(function)
    }
}

impl Function for Sandboxed {
    /// It is an error if the last call crashed and no new instance can be opened.
    fn call(&mut self, call: Call<'_>, input: &Batch) -> Result<Result<Answer, Crash>> {
        let mut opened = self.opened.take().map_or_else(|| self.start(), Ok)?;
        let answer = self.attempt(&mut opened, call, input);
        // What came to nothing is run again, and would be logged twice.
        let is_alone = call.units(input) == 1;
        if answer.as_ref().map_or_else(|crash| is_alone && !crash.worn, |answer| is_alone || answer.consumed > 0) {
            self.pass_on_log(&opened.instance, answer.is_err());
        }
        self.opened = answer.is_ok().then_some(Opened { used: true, ..opened });
        Ok(answer)
    }

    /// There is nothing to close if the last call crashed.
    fn close(&mut self) -> Result<()> {
        let Some(Opened { mut instance, .. }) = self.opened.take() else { return Ok(()) };
        let time = self.settings.limits.time;
        let closed = instance.export(wire::MODULE, "close").and_then(|close| instance.call(close, (), time));
        self.pass_on_log(&instance, true);
        self.bracket("close", closed, Some(&instance))
    }
}

impl Sandboxed {
    fn start(&mut self) -> Result<Opened> {
        let Settings { signature, config, limits, grants, subtask, subtasks, cancelled, .. } = &self.settings;
        let mut instance = Instance::new(self.module.linked(), limits, grants, cancelled.clone())
            .map_err(|error| self.crashed("open", &error, None))?;
        let config = Flattened::new(&Batch::from_rows(&signature.config.schema(), std::slice::from_ref(config)));
        let params = (signature.name.as_str(), config.as_wire(), wire::Subtask { index: *subtask, count: *subtasks });
        let opened = instance.export(wire::MODULE, "open").and_then(|open| instance.call(open, params, limits.time));
        let entries = entry_points(signature.kind).iter();
        self.pass_on_log(&instance, true);
        self.bracket("open", opened, Some(&instance))?;
        let entries =
            entries.map(|(interface, name)| instance.export(interface, name)).collect::<wasmtime::Result<_>>();
        Ok(Opened { entries: entries.map_err(|error| self.crashed("open", &error, None))?, instance, used: false })
    }

    fn attempt(&self, opened: &mut Opened, call: Call<'_>, input: &Batch) -> Result<Answer, Crash> {
        let answer = self.invoke(opened, call, input);
        let host = Some(opened.instance.host());
        let malformed = |fault| Crash { message: format!("returned malformed columns: {fault}"), ..Crash::default() };
        let mut answer = answer.map_err(|error| self.crash(&error, host, opened.used))?.map_err(malformed)?;
        let is_shared = call.units(input) > 1 && !answer.failures.is_empty();
        if let Some(outage) = is_shared.then(|| opened.instance.host().network.outage()).flatten() {
            // Only a call of one record shows whether it was the one that met the outage.
            return Err(Crash {
                message: self.discreet(&format!("failed ({outage})")),
                temporary: true,
                ..Crash::default()
            });
        }
        for failure in &mut answer.failures {
            let (message, is_outage) = trap::with_cause(std::mem::take(&mut failure.message), host);
            (failure.message, failure.temporary) = (self.discreet(&message), failure.temporary || is_outage);
        }
        Ok(answer)
    }

    fn invoke(
        &self,
        opened: &mut Opened,
        call: Call<'_>,
        input: &Batch,
    ) -> wasmtime::Result<Result<Answer, Malformed>> {
        let (Opened { instance, entries, .. }, Settings { limits, signature, .. }) = (opened, &self.settings);
        let time = if call.units(input) == 1 { limits.time } else { limits.time.min(BATCH_TIME) };
        let (flattened, entry) = (Flattened::new(input), entries[0]);
        let (rows, by_row) =
            (flattened.as_wire(), |outcome| outcome::answer(outcome, input.rows(), signature.kind, &self.output));
        Ok(match call {
            Call::Apply => by_row(instance.call(entry, (rows,), time)?),
            Call::Partition(partitions) => by_row(instance.call(entry, (rows, partitions), time)?)
                .and_then(|answer| outcome::reject_unknown_partitions(answer, partitions)),
            Call::Reduce { accumulators, slots } => by_row(instance.call(
                entry,
                (Flattened::new(accumulators).as_wire(), rows, slots.to_byte_slice()),
                time,
            )?),
            Call::Accumulate(Steps { accumulators, count, slots, sources }) => {
                let accumulators = Flattened::new(accumulators);
                let params =
                    (accumulators.as_wire(), rows, count as u32, slots.to_byte_slice(), sources.to_byte_slice());
                match instance.call(entries[1], params, time)? {
                    Ok(records) => outcome::accumulators(records, count, input.rows(), &self.output),
                    Err(failure) => outcome::failed(failure, slots.len()),
                }
            }
            Call::Process(ProcessCall { events, keys, now, collections }) => {
                instance.host_mut().collections = Some(collections.clone());
                let (words, keys) = (effects::events(events), Flattened::new(keys));
                let done = instance.call(entry, (words.to_byte_slice(), keys.as_wire(), rows, *now), time);
                instance.host_mut().collections = None;
                match done? {
                    Ok(done) => effects::answer(done, events.len(), signature),
                    Err(failure) => outcome::failed(failure, events.len()),
                }
            }
            Call::Read => match instance.call(entry, (rows,), time)? {
                Ok(portion) => outcome::portion(portion, signature),
                Err(error) => Ok(outcome::refused(error)),
            },
            Call::Write => outcome::written(instance.call(entry, (rows,), time)?, input.rows()),
            Call::Flush => match instance.call(entries[1], (), time)? {
                Ok(()) => Ok(Answer::default()),
                Err(error) => Ok(outcome::refused(error)),
            },
        })
    }

    fn discreet(&self, text: &str) -> String {
        self.settings.secrets.iter().fold(text.to_owned(), |text, secret| hide(&text, secret))
    }

    fn crash(&self, error: &wasmtime::Error, host: Option<&Host>, used: bool) -> Crash {
        let crash = trap::crash(error, host, &self.settings.limits, used);
        Crash { message: self.discreet(&crash.message), ..crash }
    }

    fn pass_on_log(&mut self, instance: &Instance, ending: bool) {
        let lines = instance.host().log.take_lines(ending);
        if !lines.is_empty() {
            let lines = lines.iter().map(|line| self.discreet(line)).collect();
            (self.settings.log)(lines);
        }
    }

    /// The result of `open` or `close`.
    fn bracket(
        &self,
        name: &str,
        result: wasmtime::Result<Result<(), wire::Error>>,
        instance: Option<&Instance>,
    ) -> Result<()> {
        result.map_err(|error| self.crashed(name, &error, instance))?.map_err(|wire::Error { message, temporary }| {
            let (message, is_outage) = trap::with_cause(shorten(message), instance.map(Instance::host));
            fault(format!("failed in `{name}`: {}", self.discreet(&message)), temporary || is_outage)
        })
    }

    fn crashed(&self, name: &str, error: &wasmtime::Error, instance: Option<&Instance>) -> Report {
        let crash = self.crash(error, instance.map(Instance::host), false);
        let report = fault(format!("failed in `{name}`: it {}", crash.message), crash.temporary);
        crash.help.into_iter().fold(report, Report::help)
    }
}

fn fault(message: String, is_temporary: bool) -> Report {
    if is_temporary { Report::temporary(message) } else { Report::failed(message) }
}
