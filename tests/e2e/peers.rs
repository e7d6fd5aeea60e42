//! Services on loopback for functions to call. Each connection has a thread.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::sync::Arc;

use crate::support::listen;

/// Gives its port. `answer` gets each line, and gives what to send back; with `None` the connection is closed.
pub fn serve_lines(answer: impl Fn(&str) -> Option<String> + Send + Sync + 'static) -> u16 {
    let ((listener, _), answer) = (listen(), Arc::new(answer));
    let port = listener.local_addr().unwrap().port();
    let converse = move |mut stream: TcpStream| {
        let answer = answer.clone();
        stream.set_nodelay(true).unwrap();
        std::thread::spawn(move || {
            let mut lines = BufReader::new(stream.try_clone().unwrap()).lines();
            lines.try_for_each(|line| stream.write_all(answer(&line.ok()?)?.as_bytes()).ok())
        });
    };
    std::thread::spawn(move || listener.incoming().flatten().for_each(converse));
    port
}

/// The same for GET requests. `answer` gets the path without its slash, and gives a status and a body.
pub fn serve_http(answer: impl Fn(&str) -> Option<(u16, String)> + Send + Sync + 'static) -> u16 {
    serve_lines(move |line| {
        let Some(request) = line.strip_prefix("GET /") else { return Some(String::new()) };
        let (status, body) = answer(request.split(' ').next()?)?;
        Some(format!("HTTP/1.1 {status} So\r\ncontent-length: {}\r\n\r\n{body}", body.len()))
    })
}
