//! The `socket` source and sink. Both connect to a TCP server, such as `nc -lk`.

mod dial;
mod link;
mod sink;
mod source;

pub(crate) use dial::{Stream, dial_stream};
pub(crate) use link::is_address;
pub use sink::SocketSink;
pub use source::SocketSource;
