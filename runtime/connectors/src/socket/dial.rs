//! Opening a connection, for every connector that speaks its protocol itself.

use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

/// For each address that a host's name has.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// A connection's bytes, with or without TLS.
pub(crate) trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

/// Connects to `HOST:PORT`, or gives up within seconds.
pub(super) fn dial(address: &str) -> io::Result<TcpStream> {
    let mut failure = io::Error::other("the host has no address");
    for address in address.to_socket_addrs()? {
        match TcpStream::connect_timeout(&address, CONNECT_TIMEOUT) {
            Ok(stream) => return stream.set_nodelay(true).map(|()| stream),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

/// Gives the socket, whose timeouts may be changed, and the stream over it. `secure` starts TLS with a host.
pub(crate) fn dial_stream<S: Stream + 'static>(
    address: &str,
    [read_timeout, write_timeout]: [Duration; 2],
    secure: Option<impl FnOnce(&str, TcpStream) -> io::Result<S>>,
) -> io::Result<(TcpStream, Box<dyn Stream>)> {
    let socket = dial(address)?;
    socket.set_read_timeout(Some(read_timeout))?;
    socket.set_write_timeout(Some(write_timeout))?;
    let own = socket.try_clone()?;
    let host = address.rsplit_once(':').map_or(address, |(host, _)| host).trim_matches(['[', ']']);
    Ok((socket, if let Some(secure) = secure { Box::new(secure(host, own)?) } else { Box::new(own) }))
}
