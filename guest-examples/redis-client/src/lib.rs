//! As much of Redis's protocol as the examples need. It is plain `std::net`, which works in a function that `allow.tcp`
//! lets reach the server.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpStream, ToSocketAddrs};

/// The answer to one command.
#[derive(Debug, PartialEq, Eq)]
pub enum Reply {
    Nil,
    /// A status such as `OK`, a number, or a stored value.
    Value(Vec<u8>),
    /// The server has refused the command.
    Error(String),
}

/// A connection on which many commands may be under way. Their replies come in order.
pub struct Redis {
    stream: BufReader<TcpStream>,
    unsent: Vec<u8>,
}

impl Redis {
    pub fn connect(address: impl ToSocketAddrs) -> io::Result<Self> {
        Ok(Self { stream: BufReader::new(TcpStream::connect(address)?), unsent: Vec::new() })
    }

    /// Adds a command to those that the next call of `reply` sends.
    pub fn queue(&mut self, command: &[&str]) {
        self.unsent.extend(format!("*{}\r\n", command.len()).bytes());
        for word in command {
            self.unsent.extend(format!("${}\r\n{word}\r\n", word.len()).bytes());
        }
    }

    /// Waits for the reply to the oldest command that has had none.
    pub fn reply(&mut self) -> io::Result<Reply> {
        self.stream.get_mut().write_all(&self.unsent)?;
        self.unsent.clear();
        read_reply(&mut self.stream)
    }
}

fn read_reply(stream: &mut impl BufRead) -> io::Result<Reply> {
    let mut line = String::new();
    stream.read_line(&mut line)?;
    let line = line.strip_suffix("\r\n").ok_or_else(|| io::Error::other("Redis has closed the connection"))?;
    match line.split_at_checked(1) {
        Some(("+" | ":", text)) => Ok(Reply::Value(text.into())),
        Some(("-", message)) => Ok(Reply::Error(message.into())),
        Some(("$", "-1")) => Ok(Reply::Nil),
        Some(("$", length)) => {
            let mut value = vec![0; length.parse().map_err(io::Error::other)?];
            stream.read_exact(&mut value)?;
            stream.read_exact(&mut [0; b"\r\n".len()])?;
            Ok(Reply::Value(value))
        }
        _ => Err(io::Error::other(format!("Redis gave a reply that this client does not know: {line}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replies_are_read_one_by_one_and_a_cut_one_is_an_error() {
        let mut stream = &b"+OK\r\n$4\r\na\r\nb\r\n$-1\r\n-ERR no\r\n$5\r\nab"[..];
        let expected =
            [Reply::Value("OK".into()), Reply::Value("a\r\nb".into()), Reply::Nil, Reply::Error("ERR no".into())];
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| read_reply(&mut stream).ok())), expected);
    }
}
