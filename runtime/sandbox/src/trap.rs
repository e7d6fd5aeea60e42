//! Says in a user's terms why a call did not return.

use std::fmt;

use wasmtime::{Trap, WasmBacktrace};
use weir_options::{show_duration, show_size};
use weir_record::{Crash, Limits};

use crate::host::Host;
use crate::log::shorten;

/// How many of the innermost calls a trap shows.
const FRAMES: usize = 5;

/// Why the host ended a call.
#[derive(Clone, Copy, Debug)]
pub enum Stop {
    Time,
    Memory,
    Cancelled,
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "stopped by the host: {self:?}")
    }
}

impl std::error::Error for Stop {}

/// The crash that `error` stands for. `used` is whether the instance had answered calls before.
pub fn crash(error: &wasmtime::Error, host: Option<&Host>, limits: &Limits, used: bool) -> Crash {
    let explanation = host.and_then(|host| host.explanation.clone());
    let limit = |message: String, help: &str| Crash { message, help: Some(help.into()), worn: used, temporary: false };
    let fault = |message: String| {
        let (message, temporary) = with_cause(message, host);
        Crash { message, temporary, ..Crash::default() }
    };
    let late = || format!("ran past its time limit of {}", show_duration(limits.time));
    let recursion = "look for a recursion that does not end, or turn it into a loop";
    match (error.downcast_ref::<Stop>(), error.downcast_ref::<Trap>(), explanation) {
        (Some(Stop::Time), ..) if host.is_some_and(|host| host.network.outage().is_some()) => Crash {
            help: Some(
                "see to the service that it waited for, or raise the limit, as in `limits: { time: 1m }`".into(),
            ),
            ..fault(late())
        },
        (Some(Stop::Time), ..) => {
            limit(late(), "look for an endless loop or a sleep, or raise the limit, as in `limits: { time: 1m }`")
        }
        (Some(Stop::Memory), ..) => limit(
            format!("went past its memory limit of {}", show_size(limits.memory)),
            "look for something that grows without end, or raise the limit, as in `limits: { memory: 1GiB }`",
        ),
        (Some(Stop::Cancelled), ..) => fault("was stopped with its job".into()),
        (_, _, Some(explanation)) => fault(explanation),
        (_, Some(Trap::StackOverflow), _) => limit(format!("went past its stack limit{}", trace(error)), recursion),
        // Compiled languages keep a second stack in memory, and run off its end.
        (_, Some(Trap::MemoryOutOfBounds), _) => {
            limit(format!("went past its stack limit, or outside its memory{}", trace(error)), recursion)
        }
        _ => fault(format!("stopped: {}{}", shorten(error.root_cause().to_string()), trace(error))),
    }
}

/// A guest's message with what the host knows of its cause, and whether that is an outage.
pub fn with_cause(message: String, host: Option<&Host>) -> (String, bool) {
    let outage = host.and_then(|host| host.network.outage());
    let is_outage = outage.is_some();
    match outage.or_else(|| host?.refusal()) {
        Some(cause) if message.contains('\n') => (format!("{}\n({cause})", message.trim_end()), is_outage),
        Some(cause) => (format!("{message} ({cause})"), is_outage),
        None => (message, false),
    }
}

fn trace(error: &wasmtime::Error) -> String {
    let frames = error.downcast_ref::<WasmBacktrace>().map_or(&[][..], WasmBacktrace::frames);
    let mut names: Vec<_> = frames.iter().filter_map(|frame| frame.func_name()).collect();
    names.dedup();
    let line = |name: &&str| format!("\n  in {}", shorten(format!("{:#}", rustc_demangle::demangle(name))));
    names.iter().take(FRAMES).map(line).collect()
}
