//! The one error type. A report tells its reader where, what, and what to do.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A result whose error is a [`Report`].
pub type Result<T, E = Report> = std::result::Result<T, E>;

/// Whose fault an error is, which decides the exit status and whether a retry can help.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Blame {
    /// The job or the command is wrong, and nothing has run.
    Invalid,
    /// A record or a function failed, and would fail again.
    Failed,
    /// Something outside the job failed, and may recover.
    Temporary,
    /// A peer cannot be reached. When a job starts that is most likely a wrong address, and later an outage.
    Unreachable,
    /// A fault in Weir.
    Internal,
}

/// A place in a file. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// The file, as its user named it.
    pub file: Arc<str>,
    /// The line.
    pub line: u64,
    /// The column, in characters.
    pub column: u64,
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// An error for a person to read.
///
/// ```
/// # use weir_record::Report;
/// let report = Report::invalid("unknown key `pth`").at("job.yaml:4:7").help("did you mean `path`?");
/// assert_eq!(report.to_string(), "error: unknown key `pth`\n  --> job.yaml:4:7\n  help: did you mean `path`?");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report(Box<Parts>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Parts {
    blame: Blame,
    message: String,
    place: Option<String>,
    details: Vec<String>,
    help: Option<String>,
}

impl Report {
    /// The report that an I/O error holds, if it does, with its message after `what`.
    pub fn inside(error: &std::io::Error, what: impl Display) -> Option<Self> {
        Some(error.get_ref()?.downcast_ref::<Self>()?.clone().reworded(|why| format!("{what}: {why}")))
    }

    /// A report with nothing but its headline.
    pub fn new(blame: Blame, message: impl Into<String>) -> Self {
        Self(Box::new(Parts { blame, message: message.into(), place: None, details: Vec::new(), help: None }))
    }

    /// See [`Blame::Invalid`].
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Blame::Invalid, message)
    }

    /// See [`Blame::Failed`].
    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(Blame::Failed, message)
    }

    /// See [`Blame::Temporary`].
    pub fn temporary(message: impl Into<String>) -> Self {
        Self::new(Blame::Temporary, message)
    }

    /// See [`Blame::Internal`].
    pub fn internal(cause: impl Display) -> Self {
        Self::new(Blame::Internal, format!("internal fault: {cause}")).help("this is a bug in Weir; please report it")
    }

    /// The job needs a cargo feature that this binary was built without.
    pub fn without_feature(feature: &str) -> Self {
        Self::invalid(format!("this Weir was built without `{feature}`"))
            .help(format!("build it with its default features, or with `--features {feature}`"))
    }

    /// Reads a report back from how it is shown, as when a server has sent it.
    pub fn parse(blame: Blame, shown: &str) -> Self {
        let mut lines = shown.lines();
        let first = lines.next().unwrap_or_default();
        lines.fold(Self::new(blame, first.strip_prefix("error: ").unwrap_or(first)), |report, line| {
            match (line.strip_prefix("  --> "), line.strip_prefix("  help: ")) {
                (Some(place), _) => report.at(place),
                (_, Some(help)) => report.help(help),
                _ => report.detail(line.strip_prefix("   | ").unwrap_or(line)),
            }
        })
    }

    /// Says where, unless a more exact place is already known, or this one is empty.
    pub fn at(mut self, place: impl Display) -> Self {
        self.0.place = self.0.place.take().or_else(|| Some(place.to_string()).filter(|place| !place.is_empty()));
        self
    }

    /// Leaves out where, for a place that its reader does not know.
    pub fn nowhere(mut self) -> Self {
        self.0.place = None;
        self
    }

    /// Adds a fact under the headline.
    pub fn detail(mut self, detail: impl Into<String>) -> Self {
        self.0.details.push(detail.into());
        self
    }

    /// Says what to do.
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    /// Puts a new headline on top; the old one becomes the first detail.
    pub fn within(mut self, message: impl Into<String>) -> Self {
        let cause = std::mem::replace(&mut self.0.message, message.into());
        self.0.details.insert(0, cause);
        self
    }

    /// Changes the headline.
    pub fn reworded(mut self, reword: impl FnOnce(&str) -> String) -> Self {
        self.0.message = reword(&self.0.message);
        self
    }

    /// Changes what it says to do, if it says anything.
    pub fn with_help(mut self, reword: impl FnOnce(String) -> String) -> Self {
        self.0.help = self.0.help.take().map(reword);
        self
    }

    /// Changes whose fault it is.
    pub fn blamed(mut self, blame: Blame) -> Self {
        self.0.blame = blame;
        self
    }

    /// Whose fault it is.
    pub fn blame(&self) -> Blame {
        self.0.blame
    }

    /// Whether waiting for a service may cure it.
    pub fn is_outage(&self) -> bool {
        matches!(self.blame(), Blame::Temporary | Blame::Unreachable)
    }

    /// Where it is, such as `job.yaml:4:7`.
    pub fn place(&self) -> Option<&str> {
        self.0.place.as_deref()
    }

    /// What it says to do.
    pub fn remedy(&self) -> Option<&str> {
        self.0.help.as_deref()
    }

    /// The headline.
    pub fn message(&self) -> &str {
        &self.0.message
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "error: {}", printable(&self.0.message))?;
        if let Some(place) = &self.0.place {
            write!(f, "\n  --> {}", printable(place))?;
        }
        for line in self.0.details.iter().flat_map(|detail| detail.lines()) {
            write!(f, "\n   | {}", printable(line))?;
        }
        match &self.0.help {
            Some(help) => write!(f, "\n  help: {}", printable(help)),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Report {}

impl From<arrow_schema::ArrowError> for Report {
    fn from(error: arrow_schema::ArrowError) -> Self {
        Self::internal(error)
    }
}

/// Escapes control characters, so that text from a record or a function cannot drive the terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    let hidden = |c: char| c.is_control() && c != '\t';
    if !text.contains(hidden) {
        return text.into();
    }
    text.chars().map(|c| if hidden(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// As much of a record as a message shows. A dead letter has all of it.
pub fn shortened(record: &str) -> Cow<'_, str> {
    const SHOWN_BYTES: usize = 500;
    match record.len() {
        ..=SHOWN_BYTES => record.into(),
        length => format!("{}… ({length} bytes)", &record[..record.floor_char_boundary(SHOWN_BYTES)]).into(),
    }
}

/// The known name that `name` is most likely a misspelling of.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    known
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&name, &candidate.to_lowercase()), candidate))
        .filter(|(likeness, _)| *likeness > 0.75)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_escapes_stay_text() {
        let shown = Report::failed("bad \x1b[2J").detail("one\ntwo\x07").to_string();
        assert_eq!(shown, "error: bad \\u{1b}[2J\n   | one\n   | two\\u{7}");
    }

    #[test]
    fn only_a_near_name_is_suggested() {
        assert_eq!(nearest("Fromat", ["path", "format"]), Some("format"));
        assert_eq!(nearest("brokers", ["path", "format"]), None);
    }
}
