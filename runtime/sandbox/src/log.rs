//! A guest's stdout and stderr, collected during a call in bounded memory.

use std::sync::{Arc, Mutex, MutexGuard};

use bytes::Bytes;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};
use weir_record::threads::lock;

/// What one call may log.
const LOG_BYTES: usize = 1 << 20;

/// How much of a guest's message or line is kept.
const MESSAGE_BYTES: usize = 4096;

/// Cuts a guest's message down to a size that a person would read.
pub fn shorten(mut message: String) -> String {
    if message.len() > MESSAGE_BYTES {
        message = format!("{}…", &message[..message.floor_char_boundary(MESSAGE_BYTES)]);
    }
    message
}

/// Hides a secret, and what [`shorten`] has left of one.
pub fn hide(text: &str, secret: &str) -> String {
    let hide_rest = |piece: &str| {
        let mut starts = (1..secret.len()).rev().filter_map(|end| secret.get(..end));
        let before = piece.strip_suffix('…').and_then(|cut| starts.find_map(|start| cut.strip_suffix(start)));
        before.map_or_else(|| piece.to_owned(), |before| format!("{before}[hidden]…"))
    };
    text.replace(secret, "[hidden]").split_inclusive('…').map(hide_rest).collect()
}

#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Written>>);

#[derive(Default)]
struct Written {
    bytes: Vec<u8>,
    dropped: usize,
}

impl Log {
    fn written(&self) -> MutexGuard<'_, Written> {
        lock(&self.0)
    }

    /// Takes the finished lines, and the unfinished one too if the instance is `ending`.
    pub fn take_lines(&self, ending: bool) -> Vec<String> {
        let mut written = self.written();
        let dropped = std::mem::take(&mut written.dropped);
        let end = match written.bytes.iter().rposition(|&byte| byte == b'\n') {
            _ if ending || dropped > 0 => written.bytes.len(),
            newline => newline.map_or(0, |at| at + 1),
        };
        let mut lines: Vec<_> =
            String::from_utf8_lossy(&written.bytes[..end]).lines().map(|line| shorten(line.into())).collect();
        written.bytes.drain(..end);
        lines.extend((dropped > 0).then(|| format!("… and {dropped} more bytes, which were dropped")));
        lines
    }
}

impl IsTerminal for Log {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Log {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 asks for this, and it is not linked.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

impl OutputStream for Log {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let mut written = self.written();
        let kept = bytes.len().min(LOG_BYTES - written.bytes.len());
        written.bytes.extend_from_slice(&bytes[..kept]);
        written.dropped += bytes.len() - kept;
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(LOG_BYTES)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Log {
    async fn ready(&mut self) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_stays_hidden_wherever_its_message_is_cut() {
        for before in MESSAGE_BYTES - 10..MESSAGE_BYTES {
            let message = shorten(format!("{}sécret-1 and more", "x".repeat(before)));
            let shown = hide(&format!("{message} (sécret-1)"), "sécret-1");
            assert_eq!(shown.trim_start_matches('x').replace(' ', ""), "[hidden]…([hidden])");
        }
    }

    #[test]
    fn a_line_waits_for_its_end_and_a_flood_is_cut() {
        let mut log = Log::default();
        log.write("one\ntw".into()).unwrap();
        assert_eq!(log.take_lines(false), ["one"]);
        log.write("o\n".into()).unwrap();
        log.write(vec![b'x'; LOG_BYTES].into()).unwrap();
        let lines = log.take_lines(false);
        assert_eq!((lines[0].as_str(), lines[1].chars().count()), ("two", MESSAGE_BYTES + 1));
        assert_eq!(lines[2], "… and 4 more bytes, which were dropped");
    }
}
