//! The bytes inside a [`Position`](crate::Position), [`Prepared`](crate::Prepared) or [`Staged`](crate::Staged).

use serde::Serialize;
use serde::de::DeserializeOwned;
use weir_record::{Report, Result};

pub(crate) fn store(value: &impl Serialize) -> Vec<u8> {
    // Numbers, text and lists of them cannot fail to serialize. If one did, `load` would report it.
    postcard::to_stdvec(value).unwrap_or_default()
}

pub(crate) fn load<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|_| of_another_kind())
}

pub(crate) fn of_another_kind() -> Report {
    Report::failed("what is stored for it is of another kind of source or sink")
        .help("change it back, or pass `--drop-state STEP` to start it over")
}

/// Lets a manifest hold the bytes as text.
pub(crate) mod as_base64 {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

/// A report that `what` is not as it was when some of it was read.
pub(crate) fn changed_input(what: &str, how: &str) -> Report {
    Report::failed(format!("{what} has changed since the job read from it")).detail(how).help(
        "put it back as it was, or start over with `--fresh`; if all that was read is still the same, as after \
         appending, pass `--input-unchanged STEP`",
    )
}
