//! A batch of messages as one text. It is checked for UTF-8 at once, and the fast paths for files have their whole
//! blocks of bytes to look at.

use std::borrow::Cow;
use std::ops::Range;

use encoding_rs::Encoding;
use weir_record::Result;

use super::each_message;
use crate::Fault;
use crate::rows::{Decoded, Rows};

/// The largest block that a fast path looks at.
const PADDING: usize = 64;

pub(super) struct Joined<'a> {
    payloads: &'a [Option<&'a [u8]>],
    encoding: Option<&'static Encoding>,
    bytes: Vec<u8>,
    /// Where the text of each payload is.
    places: Vec<Range<usize>>,
}

impl<'a> Joined<'a> {
    /// Each text is what `trim` leaves of it, and then a `separator` of ASCII that ends any value.
    #[inline(always)]
    pub fn new(
        payloads: &'a [Option<&'a [u8]>],
        encoding: Option<&'static Encoding>,
        separator: u8,
        trim: impl Fn(&[u8]) -> &[u8],
    ) -> Self {
        let size: usize = payloads.iter().flatten().map(|payload| payload.len()).sum();
        let mut bytes = Vec::with_capacity(size + payloads.len() + PADDING);
        let mut add = |text: &[u8]| {
            let (start, text) = (bytes.len(), trim(text));
            bytes.extend_from_slice(text);
            bytes.push(separator);
            start..start + text.len()
        };
        let texts = payloads.iter().map(|payload| payload.unwrap_or_default());
        let places = match encoding {
            Some(encoding) => texts.map(|text| add(&transcode(text, encoding))).collect(),
            None => texts.map(add).collect(),
        };
        bytes.extend_from_slice(&[0; PADDING]);
        Self { payloads, encoding, bytes, places }
    }

    /// Has `read` add the values of each message, given some text and the message's place in it.
    #[inline(always)]
    pub fn read(
        &self,
        rows: &mut Rows,
        mut read: impl FnMut(&str, Range<usize>, &mut Rows) -> Result<(), Fault>,
    ) -> Result<Decoded> {
        let all = simdutf8::basic::from_utf8(&self.bytes).ok();
        each_message(self.payloads, rows, |at, payload, rows| {
            let place = self.places[at].clone();
            let (text, place) = match all {
                Some(text) => (text, place),
                None => {
                    let text = as_text(&self.bytes[place], self.encoding).map_err(|fault| with_hint(fault, payload))?;
                    (text, 0..text.len())
                }
            };
            read(text, place, rows).map_err(|fault| with_hint(fault, payload))
        })
    }
}

/// `payload` as UTF-8. If it has bytes that mean nothing, it ends before them with one that UTF-8 does not have.
fn transcode<'a>(payload: &'a [u8], encoding: &'static Encoding) -> Cow<'a, [u8]> {
    match encoding.decode(payload) {
        (text, _, true) => [text.split('\u{fffd}').next().unwrap_or_default().as_bytes(), &[0xff]].concat().into(),
        (Cow::Borrowed(text), ..) => text.as_bytes().into(),
        (Cow::Owned(text), ..) => text.into_bytes().into(),
    }
}

fn as_text<'a>(bytes: &'a [u8], encoding: Option<&'static Encoding>) -> Result<&'a str, Fault> {
    let name = encoding.map_or("UTF-8", Encoding::name);
    simdutf8::compat::from_utf8(bytes).map_err(|error| Fault::not_text(&bytes[..error.valid_up_to()], name))
}

#[cold]
fn with_hint(fault: Fault, payload: &[u8]) -> Fault {
    let help = "it starts with a zero byte, as a schema registry's clients write; for Avro, set `format: avro` and \
                `registry`";
    if matches!(payload, [0, _, _, _, _, ..]) { Fault { help: help.into(), ..fault } } else { fault }
}
