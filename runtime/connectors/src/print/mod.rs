//! The `print` sink: records on standard output.

use std::io::{self, ErrorKind, IsTerminal, Write};

use serde::{Deserialize, Serialize};
use weir_formats::{Encoder, Format};
use weir_options::Node;
use weir_record::{Report, Result, Schema, printable};

use crate::outlet::{SharedOutlet, Target};
use crate::{Sink, SinkWriter, WriteContext};

/// The message of the report that nobody reads standard output any more, as after `| head`.
pub const OUTPUT_CLOSED: &str = "standard output was closed";

/// Prints a line for each record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PrintSink {
    encoder: Encoder,
    prefix: Option<String>,
    #[serde(skip)]
    outlet: SharedOutlet,
}

impl PrintSink {
    pub(crate) fn parse(node: &Node, schema: &Schema) -> Result<Self> {
        let keys = [&["type", "prefix"][..], &Encoder::KEYS].concat();
        let table = node.table("a print sink", &keys)?;
        Ok(Self {
            encoder: Encoder::parse(&table, Format::Json, schema)?,
            prefix: table.optional("prefix", Node::text)?.map(str::to_owned),
            outlet: SharedOutlet::default(),
        })
    }

    fn line_start(&self, subtask: usize, subtasks: usize) -> String {
        match &self.prefix {
            Some(prefix) if subtasks > 1 => format!("{prefix}:{subtask}> "),
            Some(prefix) => format!("{prefix}> "),
            None => String::new(),
        }
    }
}

impl Sink for PrintSink {
    fn describe(&self) -> String {
        self.prefix.as_ref().map_or("print".into(), |prefix| format!("print {prefix}"))
    }

    fn guarantee(&self) -> &'static str {
        "at least once, shown at once"
    }

    fn encoder(&self) -> Option<&Encoder> {
        Some(&self.encoder)
    }

    fn open(&self, context: &WriteContext<'_>) -> Result<Box<dyn SinkWriter>> {
        let target = StandardOutput { is_terminal: io::stdout().is_terminal() };
        let prefix = self.line_start(context.subtask, context.subtasks);
        Ok(Box::new(self.outlet.writer(target, &self.encoder, prefix, context)?))
    }
}

struct StandardOutput {
    is_terminal: bool,
}

impl Target for StandardOutput {
    fn write(&self, lines: &[u8]) -> Result<()> {
        // Under the lock, the lines of another sink cannot come between.
        let mut out = io::stdout().lock();
        if self.is_terminal && io::stderr().is_terminal() {
            // A progress line may stand where these will.
            let _ = io::stderr().write_all(b"\r\x1b[K");
        }
        write_lines(&mut out, lines, self.is_terminal)
    }
}

/// A terminal gets control characters escaped, so that a record cannot drive it.
fn write_lines(out: &mut impl Write, lines: &[u8], is_terminal: bool) -> Result<()> {
    let written = if is_terminal {
        let shown = Vec::from_iter(String::from_utf8_lossy(lines).split('\n').map(|line| printable(line).into_owned()));
        out.write_all(shown.join("\n").as_bytes())
    } else {
        out.write_all(lines)
    };
    written.and_then(|()| out.flush()).map_err(|error| match error.kind() {
        ErrorKind::BrokenPipe => Report::failed(OUTPUT_CLOSED),
        _ => Report::failed(format!("cannot write to standard output: {error}")),
    })
}

#[cfg(test)]
mod tests {
    use weir_record::Type;

    use super::*;
    use crate::tests::support::node;

    #[test]
    fn a_prefix_names_the_subtask_only_among_several() {
        let sink = PrintSink::parse(&node("{ type: print, prefix: max }"), &Schema::of([("n", Type::Int64)])).unwrap();
        assert_eq!([sink.line_start(0, 1), sink.line_start(1, 2)], ["max> ", "max:1> "]);
    }

    #[test]
    fn a_closed_pipe_gives_the_report_that_ends_a_run_quietly() {
        let (reader, mut writer) = io::pipe().unwrap();
        drop(reader);
        assert_eq!(write_lines(&mut writer, b"1\n", false).unwrap_err().message(), OUTPUT_CLOSED);
    }

    #[test]
    fn a_record_cannot_drive_the_terminal() {
        let mut out = Vec::new();
        write_lines(&mut out, b"a\x1b[2J\tb\nc\n", true).unwrap();
        assert_eq!(out, b"a\\u{1b}[2J\tb\nc\n");
    }
}
