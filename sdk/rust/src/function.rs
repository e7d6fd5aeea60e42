//! A function's life: described, opened with its config, called, closed.

// Outside WebAssembly nothing opens a function.
#![cfg_attr(not(target_arch = "wasm32"), allow(dead_code))]

use crate::Error;
use crate::drive::Request;
use crate::value::{Read, Value, batch_reader, shape};
use crate::wire::{Batch, Call, Columns, Description, Field, FunctionKind, Kind, Outcome, Shape};

/// Which of a step's parallel instances this is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Subtask {
    /// Counts from 0.
    pub index: u32,
    /// How many there are.
    pub count: u32,
}

/// What a function keeps between records, such as a compiled pattern. It takes it as a last parameter, `&mut Self`.
///
/// This is a cache and not state: it is in no checkpoint, and Weir may drop it and open another at any time.
///
/// ```
/// use weir_sdk::{Error, Open, Record, Subtask};
///
/// #[derive(Record)]
/// struct Settings {
///     words: String,
/// }
///
/// struct StopWords(std::collections::HashSet<String>);
///
/// impl Open for StopWords {
///     type Config = Settings;
///
///     fn open(config: Settings, _: Subtask) -> Result<Self, Error> {
///         Ok(Self(config.words.split(',').map(String::from).collect()))
///     }
/// }
///
/// #[weir_sdk::filter]
/// fn matters(word: &str, stop: &mut StopWords) -> bool {
///     !stop.0.contains(word)
/// }
/// # fn main() {}
/// ```
pub trait Open: Sized + 'static {
    /// The record that the job file's `config` must fit, or [`NoConfig`].
    type Config: Read<'static>;

    /// Runs before the first record. An error fails the job.
    fn open(config: Self::Config, subtask: Subtask) -> Result<Self, Error>;

    /// For a sink: delivers all that it has held back. It runs whenever no more input is at hand, and so before each
    /// checkpoint. An error fails the job.
    fn flush(&mut self) -> Result<(), Error> {
        Ok(())
    }

    /// Runs after the last record. An error fails the job.
    fn close(self) -> Result<(), Error> {
        Ok(())
    }
}

/// The config of a function that takes none.
#[derive(Clone, Copy, Debug)]
pub struct NoConfig;

impl Value for NoConfig {
    type At<'a> = Self;
    type Writer = crate::nested::Struct;
    const IS_RECORD: bool = true;

    fn describe(name: &'static str, fields: &mut Vec<Field>) {
        fields.push(Field::new(name, Kind::Struct, 0));
    }

    fn write(&self, _: &mut Self::Writer) {}

    fn encode(&self, _: &mut Vec<u8>) {}

    fn duplicate(&self) -> Self {
        Self
    }
}

impl<'a> Read<'a> for NoConfig {
    type Reader = ();

    fn reader(_: &mut Columns<'a>) {}

    fn decode_present(_: &mut &'a [u8]) -> Self {
        Self
    }

    fn read((): &(), _: usize) -> Self {
        Self
    }
}

/// What a function keeps if its last parameter is `&C`: its config, for as long as the instance lives.
#[doc(hidden)]
pub struct Configured<C: 'static>(pub &'static C);

impl<C: Read<'static>> Open for Configured<C> {
    type Config = C;

    fn open(config: C, _: Subtask) -> Result<Self, Error> {
        Ok(Self(Box::leak(Box::new(config))))
    }
}

/// Implemented by the attribute macros, on a type with the function's name.
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a Weir function",
    note = "mark it with an attribute such as `#[weir_sdk::map]`"
)]
pub trait Function: 'static {
    const NAME: &'static str;
    const KIND: FunctionKind;
    type Kept: Open;

    /// `kept` is missing only if the request is to describe.
    fn serve(kept: Option<&mut Self::Kept>, request: Request<'_, '_>);
}

/// Stands for what a function keeps, in a closure that is only inspected for its types.
#[doc(hidden)]
#[cold]
pub fn never() -> ! {
    unreachable!("a function is opened before it is called")
}

pub(crate) trait Instance {
    fn call(&mut self, call: &Call) -> Outcome;
    fn flush(&mut self) -> Result<(), Error>;
    fn close(self: Box<Self>) -> Result<(), Error>;
}

struct Opened<F: Function>(F::Kept);

impl<F: Function> Instance for Opened<F> {
    fn call(&mut self, call: &Call) -> Outcome {
        let mut outcome = Outcome::default();
        F::serve(Some(&mut self.0), Request::Run(call, &mut outcome));
        outcome
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.0.flush()
    }

    fn close(self: Box<Self>) -> Result<(), Error> {
        self.0.close()
    }
}

type Opener = fn(&'static Batch, Subtask) -> Result<Box<dyn Instance>, Error>;

/// A function in a module's list.
#[doc(hidden)]
pub struct Entry {
    pub(crate) name: &'static str,
    pub(crate) kind: FunctionKind,
    /// Gives what it declares, and the shape of its config.
    pub(crate) describe: fn() -> (Description, Shape),
    pub(crate) open: Opener,
}

impl Entry {
    pub const fn of<F: Function>() -> Self {
        Self {
            name: F::NAME,
            kind: F::KIND,
            describe: || {
                let mut description = Description::default();
                F::serve(None, Request::Describe(&mut description));
                (description, shape::<<F::Kept as Open>::Config>())
            },
            open: |config, subtask| {
                let reader = batch_reader::<<F::Kept as Open>::Config>(config);
                Ok(Box::new(Opened::<F>(Open::open(Read::read(&reader, 0), subtask)?)))
            },
        }
    }
}
