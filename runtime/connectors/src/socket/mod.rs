//! The `socket` source and sink. Both connect to a TCP server, such as `nc -lk`.

mod link;
mod sink;
mod source;

pub(crate) use link::{dial, is_address};
pub use sink::SocketSink;
pub use source::SocketSource;
