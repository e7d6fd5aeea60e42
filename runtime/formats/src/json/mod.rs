//! JSON: a record a line, an array of records, or pretty-printed objects.

pub(crate) mod frame;
pub(crate) mod infer;
mod read;
mod shapes;
pub(crate) mod value;
pub(crate) mod write;

pub(crate) use read::JsonReader;

use crate::scan::Stops;

/// What ends the plain part of a string: a quote, an escape or a control character.
const STRING_STOPS: Stops<2> = Stops { among: *b"\"\\", below: 0x20 };

/// The pieces of valid JSON that are left without the white space between its tokens.
pub(crate) fn compact(json: &str) -> impl Iterator<Item = &str> {
    let (mut in_string, mut escaped) = (false, false);
    json.split(move |c: char| {
        in_string ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        !in_string && c.is_ascii_whitespace()
    })
}
