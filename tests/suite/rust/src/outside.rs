//! Functions that reach out, by HTTP, by TCP and to files.

use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;

use weir_sdk::http::Request;
use weir_sdk::{Error, Open, Record, Subtask};

fn body_of(request: Request) -> Result<String, Error> {
    let response = request.send()?;
    if response.status != 200 {
        return Err(format!("status {}", response.status).into());
    }
    response.text()
}

#[weir_sdk::map]
pub fn fetch(url: &str) -> Result<String, Error> {
    body_of(Request::get(url))
}

#[derive(Record)]
pub struct Posting<'a> {
    url: &'a str,
    body: &'a str,
}

#[weir_sdk::map]
pub fn post(posting: Posting<'_>) -> Result<String, Error> {
    body_of(Request::post(posting.url).header("x-suite", "yes").body(posting.body))
}

#[derive(Record)]
pub struct Address {
    host: String,
    port: i32,
}

pub struct Connection(BufReader<TcpStream>);

impl Open for Connection {
    type Config = Address;

    fn open(Address { host, port }: Address, _: Subtask) -> Result<Self, Error> {
        Ok(Self(BufReader::new(TcpStream::connect((host, u16::try_from(port)?))?)))
    }
}

#[weir_sdk::map]
pub fn ask(question: &str, connection: &mut Connection) -> Result<String, Error> {
    connection.0.get_mut().write_all(format!("{question}\n").as_bytes())?;
    let mut line = String::new();
    connection.0.read_line(&mut line)?;
    Ok(line.strip_suffix('\n').ok_or("the connection has closed")?.into())
}

#[weir_sdk::map]
pub fn contents(path: &str) -> io::Result<String> {
    std::fs::read_to_string(path)
}
