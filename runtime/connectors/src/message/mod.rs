//! The formats of a broker's messages: a source's [`Unpacking`] and a sink's [`Packing`].

mod client;
mod packing;
mod pick;
mod registry;
mod schemas;
mod unpacking;

pub(crate) use packing::{Packer, Packing};
pub(crate) use pick::Pick;
pub(crate) use registry::authorities;
pub(crate) use unpacking::{Unpacker, Unpacking};
pub(crate) use weir_formats::Payloads;
