//! The parser's errors, each with a remedy. None quotes the file, which may hold secrets.

use serde_saphyr::granit_parser::{ErrorKind, ScanError};
use weir_record::Report;

/// A report of an error in `text`.
pub(super) fn report(error: &ScanError, text: &str) -> Report {
    // The parser has a higher limit of its own, which it can meet while it looks ahead.
    if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
        return super::too_deep();
    }
    Report::invalid(format!("this is not valid YAML: {}", error.info())).help(remedy(error, text))
}

fn remedy(error: &ScanError, text: &str) -> &'static str {
    let line = text.lines().nth(error.marker().line().saturating_sub(1)).unwrap_or_default();
    let indented_by_tab = line.chars().take_while(|c| c.is_whitespace()).any(|c| c == '\t');
    let around = line.chars().skip(error.marker().col().saturating_sub(1)).take(2);
    if around.eq("${".chars()) {
        return "inside braces or brackets, put a variable in quotes: `\"${NAME}\"`";
    }
    match error.kind() {
        ErrorKind::TabNotAllowed
        | ErrorKind::TabInBlockIndentation
        | ErrorKind::TabInIndentation
        | ErrorKind::TabInPlainScalar
        | ErrorKind::TabAtBlockScalarStart => "indent with spaces, not tabs",
        ErrorKind::UnknownAnchor | ErrorKind::MissingAnchorOrAliasName => {
            "put text that starts with `*` or `&` in quotes; an alias needs an `&anchor` above it"
        }
        ErrorKind::UnclosedQuotedScalar => "close the quote",
        ErrorKind::UnknownQuotedScalarEscape | ErrorKind::InvalidQuotedScalarHexEscape => {
            "between double quotes write a backslash as `\\\\`, or use single quotes"
        }
        ErrorKind::UnclosedFlowCollection { .. }
        | ErrorKind::MismatchedFlowCollectionEnd { .. }
        | ErrorKind::MisplacedFlowCollectionEnd
        | ErrorKind::UnexpectedEofFlowMapping
        | ErrorKind::UnexpectedEofFlowSequence
        | ErrorKind::ExpectedFlowMappingSeparator
        | ErrorKind::ExpectedFlowSequenceSeparator
        | ErrorKind::BlockEntryInFlowCollection => {
            "close each `{` and `[`, put commas between items, and quote text that holds one of `,[]{}`"
        }
        _ if indented_by_tab => "indent with spaces, not tabs",
        _ => "line up the keys of a mapping, and quote text that holds `: ` or starts with a symbol",
    }
}
