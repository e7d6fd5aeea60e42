//! The formats of a broker's messages: a source's [`Unpacking`] and a sink's [`Packing`].

mod packing;
mod unpacking;

pub(crate) use packing::{Packer, Packing};
pub(crate) use unpacking::{Unpacker, Unpacking};
pub(crate) use weir_formats::Payloads;
