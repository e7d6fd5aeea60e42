//! One connection to a broker. It blocks, so it has a thread to itself, and it is of no more use after an error.
//!
//! ```text
//! frame:   size:u32  size:u32 command  [message]
//! message: [0x0e01:u16 crc32c:u32]  size:u32 metadata  body
//! ```

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes, BytesMut};
use magnetar_proto::pb::base_command::Type;
use magnetar_proto::pb::{self, BaseCommand, MessageMetadata};
use magnetar_proto::{MAGIC_CRC32C, MAX_FRAME_SIZE, SUPPORTED_PROTOCOL_VERSION, encode_command, encode_payload};
use prost::Message;
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use weir_record::{Report, Result};

use super::cluster::Cluster;
use super::faults::{REQUEST, Refused, away, of_connection};
use crate::socket::{Stream, dial_stream};

/// How long a broker that has work in hand may be silent.
pub(super) const SILENCE: Duration = Duration::from_secs(30);

/// The most bytes in a frame, or in a message once it is put together and decompressed.
pub(super) const MOST_BYTES: usize = 256 << 20;
const READ_BYTES: usize = 64 << 10;

/// A command of a type, in its field. The fields that are left out have their defaults.
macro_rules! command {
    ($kind:ident, $field:ident: $name:ident { $($key:ident: $value:expr),* $(,)? }) => {{
        #[allow(clippy::needless_update, reason = "some commands have no further fields")]
        let inner = magnetar_proto::pb::$name { $($key: $value,)* ..Default::default() };
        let kind = magnetar_proto::pb::base_command::Type::$kind;
        magnetar_proto::pb::BaseCommand { r#type: kind.into(), $field: Some(inner), ..Default::default() }
    }};
}
pub(super) use command;

pub(super) struct Wire {
    pub address: String,
    /// The largest message that the broker takes.
    pub most_bytes: usize,
    has_token: bool,
    socket: TcpStream,
    stream: Box<dyn Stream>,
    inbound: BytesMut,
    outbound: BytesMut,
    ids: u64,
}

impl Wire {
    /// Connects and signs in. If `address` is a proxy's, that passes everything on to the broker at `behind`.
    pub fn open(
        cluster: &Cluster,
        tls: Option<&Arc<ClientConfig>>,
        address: &str,
        behind: Option<&str>,
    ) -> Result<Self> {
        let secure = tls.map(|tls| |host: &str, socket| secure(tls, host, socket));
        let (socket, stream) =
            dial_stream(address, [REQUEST, SILENCE], secure).map_err(|error| of_connection(address, &error))?;
        let (has_token, (inbound, outbound, ids)) = (cluster.token.is_some(), Default::default());
        let mut wire =
            Self { address: address.into(), most_bytes: 0, has_token, socket, stream, inbound, outbound, ids };
        let greeting = command!(Connect, connect: CommandConnect {
            client_version: concat!("weir-", env!("CARGO_PKG_VERSION")).into(),
            protocol_version: Some(SUPPORTED_PROTOCOL_VERSION),
            auth_method_name: cluster.token.as_ref().map(|_| "token".into()),
            auth_data: cluster.token.clone().map(Bytes::from),
            proxy_to_broker_url: behind.map(String::from),
        });
        let pb::CommandConnected { max_message_size, .. } = wire.ask(&greeting, "connect", |it| it.connected)?;
        wire.most_bytes = max_message_size.and_then(|size| size.try_into().ok()).unwrap_or(MAX_FRAME_SIZE);
        Ok(wire)
    }

    /// A new number for a request, a consumer or a producer.
    pub fn id(&mut self) -> u64 {
        self.ids += 1;
        self.ids
    }

    pub fn send(&mut self, command: &BaseCommand) -> Result<()> {
        encode_command(&mut self.outbound, command).map_err(Report::internal)?;
        self.flush()
    }

    pub fn send_message(&mut self, command: &BaseCommand, metadata: &MessageMetadata, body: &[u8]) -> Result<()> {
        encode_payload(&mut self.outbound, command, metadata, body).map_err(Report::internal)?;
        self.flush()
    }

    fn flush(&mut self) -> Result<()> {
        let written = self.stream.write_all(&self.outbound).and_then(|()| self.stream.flush());
        self.outbound.clear();
        written.map_err(|error| of_connection(&self.address, &error))
    }

    /// The next command that needs attention, with the rest of its frame, unless none comes by the deadline.
    pub fn receive(&mut self, deadline: Instant) -> Result<Option<(BaseCommand, Bytes)>> {
        while let Some(mut frame) = self.next_frame(deadline)? {
            let command = sized(&mut frame).and_then(|bytes| BaseCommand::decode(bytes).ok());
            let command = command.ok_or_else(|| self.garbled())?;
            match Type::try_from(command.r#type) {
                Ok(Type::Ping) => self.keep_alive()?,
                Ok(Type::Pong | Type::ActiveConsumerChange | Type::ReachedEndOfTopic) | Err(_) => {}
                Ok(_) => return Ok(Some((command, frame))),
            }
        }
        Ok(None)
    }

    /// Tells the broker that the connection is still in use.
    pub fn keep_alive(&mut self) -> Result<()> {
        self.send(&command!(Pong, pong: CommandPong {}))
    }

    fn next_frame(&mut self, deadline: Instant) -> Result<Option<Bytes>> {
        loop {
            match self.inbound.first_chunk().map(|size| u32::from_be_bytes(*size) as usize) {
                Some(size) if size > MOST_BYTES => return Err(self.garbled()),
                Some(size) if self.inbound.len() >= 4 + size => {
                    return Ok(Some(self.inbound.split_to(4 + size).freeze().slice(4..)));
                }
                _ => {}
            }
            let Some(left) = deadline.checked_duration_since(Instant::now()).filter(|left| !left.is_zero()) else {
                return Ok(None);
            };
            self.fill(left).map_err(|error| of_connection(&self.address, &error))?;
        }
    }

    fn fill(&mut self, longest: Duration) -> io::Result<()> {
        self.socket.set_read_timeout(Some(longest))?;
        let mut bytes = [0; READ_BYTES];
        match self.stream.read(&mut bytes) {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Ok(length) => self.inbound.extend_from_slice(&bytes[..length]),
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// The answer to a request, which may be a refusal. No other request may be under way.
    pub fn request(&mut self, request: &BaseCommand) -> Result<BaseCommand> {
        self.send(request)?;
        let deadline = Instant::now() + REQUEST;
        loop {
            let (answer, _) = self.receive(deadline)?.ok_or_else(|| self.silent())?;
            // A seek closes its consumer first. One that is closed for another reason fails its next request.
            if answer.close_consumer.is_none() {
                return Ok(answer);
            }
        }
    }

    /// Makes a request, and gives the `part` of its answer. `doing` is such as "read topic `a`".
    pub fn ask<T>(&mut self, request: &BaseCommand, doing: &str, part: fn(BaseCommand) -> Option<T>) -> Result<T> {
        let answer = self.request(request)?;
        self.accept(answer, doing, part)
    }

    pub fn accept<T>(&self, answer: BaseCommand, doing: &str, part: fn(BaseCommand) -> Option<T>) -> Result<T> {
        if let Some(refused) = Refused::within(&answer) {
            return Err(refused.report(&self.address, self.has_token, doing));
        }
        // Such as when it closes a consumer or a producer.
        part(answer).ok_or_else(|| Report::temporary(format!("cannot {doing}: its broker has let go of it")))
    }

    pub fn silent(&self) -> Report {
        of_connection(&self.address, &ErrorKind::TimedOut.into())
    }

    fn garbled(&self) -> Report {
        away(&self.address, "what answers there is not Pulsar's binary protocol")
    }
}

fn secure(tls: &Arc<ClientConfig>, host: &str, mut socket: TcpStream) -> io::Result<impl Stream + use<>> {
    let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
    let mut session = ClientConnection::new(tls.clone(), name).map_err(io::Error::other)?;
    session.complete_io(&mut socket)?;
    Ok(StreamOwned::new(session, socket))
}

/// Takes the bytes that follow their own length.
pub(super) fn sized(bytes: &mut Bytes) -> Option<Bytes> {
    let size = bytes.try_get_u32().ok()? as usize;
    (size <= bytes.len()).then(|| bytes.split_to(size))
}

/// The metadata and the body of a frame's message, unless it is damaged.
pub(super) fn open_message(mut message: Bytes) -> Option<(MessageMetadata, Bytes)> {
    if message.starts_with(&MAGIC_CRC32C.to_be_bytes()) {
        message.advance(2);
        message.try_get_u32().ok().filter(|&sum| sum == crc32c::crc32c(&message))?;
    }
    Some((MessageMetadata::decode(sized(&mut message)?).ok()?, message))
}
