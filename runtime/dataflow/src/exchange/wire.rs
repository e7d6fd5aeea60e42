//! The connection to another process, as timely uses it.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use timely::communication::allocator::zero_copy::stream::Stream;

/// Each write wakes four threads on its way, which costs more than its bytes. So the sending thread rests after one, and
/// what gathers meanwhile goes together. A message on a quiet connection leaves at once.
const REST: Duration = Duration::from_millis(1);

pub struct Wire {
    socket: UnixStream,
    has_written: bool,
}

impl Wire {
    pub fn new(socket: UnixStream) -> Self {
        Self { socket, has_written: false }
    }
}

impl Read for Wire {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.socket.read(buffer)
    }
}

impl Write for Wire {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.has_written = true;
        self.socket.write(bytes)
    }

    /// Timely calls this whenever it has nothing more to send.
    fn flush(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.has_written) {
            std::thread::sleep(REST);
        }
        Ok(())
    }
}

impl Stream for Wire {
    fn try_clone(&self) -> io::Result<Self> {
        self.socket.try_clone().map(Self::new)
    }

    fn set_nonblocking(&self, is_nonblocking: bool) -> io::Result<()> {
        self.socket.set_nonblocking(is_nonblocking)
    }

    fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.socket.shutdown(how)
    }
}
