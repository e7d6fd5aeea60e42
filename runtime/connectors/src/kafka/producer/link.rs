//! One connection to a broker. It blocks, has one request under way at a time, and is of no more use after an error.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use bytes::Bytes;
use kafka_protocol::messages::{ApiKey, ApiVersionsRequest, RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request, StrBytes};
use rdkafka::error::RDKafkaErrorCode as Code;
use weir_record::{Report, Result};

use super::tls::Tls;
use crate::kafka::client::REQUEST;
use crate::kafka::cluster::Cluster;
use crate::kafka::faults::of_connection;
use crate::socket::{Stream, dial_stream};

/// How long a broker may take to receive batches and answer for them.
const SILENCE: Duration = Duration::from_secs(30);

/// A router may forget a connection that is idle for some minutes, and tell neither end.
const IDLE: Duration = Duration::from_secs(60);

const MOST_ANSWER_BYTES: usize = 8 << 20;

/// The newest version of each request that is sent. Later ones name topics by id, or change how transactions work.
const NEWEST: [(ApiKey, i16); 7] = [
    (ApiKey::SaslHandshake, 1),
    (ApiKey::SaslAuthenticate, 1),
    (ApiKey::FindCoordinator, 3),
    (ApiKey::InitProducerId, 4),
    (ApiKey::AddPartitionsToTxn, 3),
    (ApiKey::Produce, 9),
    (ApiKey::EndTxn, 3),
];

pub(super) struct Link {
    address: String,
    client: StrBytes,
    socket: TcpStream,
    stream: Box<dyn Stream>,
    /// For each request that both ends know.
    versions: BTreeMap<i16, i16>,
    answered_at: Instant,
    /// When its login is about to run out.
    pub expires_at: Option<Instant>,
}

impl Link {
    /// Connects and logs in.
    pub fn open(cluster: &Cluster, tls: Option<&Tls>, address: &str) -> Result<Self> {
        let secure = tls.map(|tls| |host: &str, socket| tls.secure(host, socket));
        let (socket, stream) =
            dial_stream(address, [REQUEST, SILENCE], secure).map_err(|error| unreached(address, &error))?;
        let mut link = Self {
            address: address.into(),
            client: cluster.client_id().to_owned().into(),
            socket,
            stream,
            versions: [(ApiVersionsRequest::KEY, 0)].into(),
            answered_at: Instant::now(),
            expires_at: None,
        };
        let offered = link.ask(&ApiVersionsRequest::default())?.api_keys;
        let agree = |(key, newest): (ApiKey, i16)| {
            let own = offered.iter().find(|own| own.api_key == key as i16 && own.min_version <= newest)?;
            Some((own.api_key, own.max_version.min(newest)))
        };
        link.versions = NEWEST.into_iter().filter_map(agree).collect();
        super::sasl::log_in(&mut link, cluster).map(|()| link)
    }

    pub fn is_fresh(&self) -> bool {
        self.answered_at.elapsed() < IDLE && self.expires_at.is_none_or(|end| Instant::now() < end)
    }

    pub fn ask<R: Request>(&mut self, request: &R) -> Result<R::Response> {
        self.send(request).and_then(|()| self.answer::<R>())
    }

    pub fn send<R: Request>(&mut self, request: &R) -> Result<()> {
        let version = self.version::<R>()?;
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY)
            .with_request_api_version(version)
            .with_client_id(Some(self.client.clone()));
        let mut frame = vec![0; 4];
        header.encode(&mut frame, R::header_version(version)).map_err(Report::internal)?;
        frame.reserve(request.compute_size(version).map_err(Report::internal)?);
        request.encode(&mut frame, version).map_err(Report::internal)?;
        let size = (frame.len() - 4) as u32;
        frame[..4].copy_from_slice(&size.to_be_bytes());
        self.stream.write_all(&frame).map_err(|error| lost(&self.address, &error))
    }

    /// The answer to the request that was last sent.
    pub fn answer<R: Request>(&mut self) -> Result<R::Response> {
        let version = self.version::<R>()?;
        let longest = if R::KEY == ApiKey::Produce as i16 { SILENCE } else { REQUEST };
        let mut frame = self.frame(longest).map_err(|error| lost(&self.address, &error))?;
        self.answered_at = Instant::now();
        ResponseHeader::decode(&mut frame, R::Response::header_version(version))
            .and_then(|_| R::Response::decode(&mut frame, version))
            .map_err(|_| lost(&self.address, &ErrorKind::InvalidData.into()))
    }

    /// A report of the broker's refusal to log this user in.
    pub fn refusal(&self, reason: impl Display) -> Report {
        of_connection(&self.address, Code::Authentication, &reason.to_string())
    }

    /// A report of a broker that has not shown that it knows the password.
    pub fn unproven(&self, fault: &str) -> Report {
        Report::invalid(format!("Kafka at {} has sent {fault} in the SCRAM login", self.address))
            .help("check `brokers`, and any proxy on the way: it may not be the broker that answers")
    }

    fn frame(&mut self, longest: Duration) -> io::Result<Bytes> {
        self.socket.set_read_timeout(Some(longest))?;
        let mut size = [0; 4];
        self.stream.read_exact(&mut size)?;
        let size = Some(u32::from_be_bytes(size) as usize).filter(|&size| size <= MOST_ANSWER_BYTES);
        let mut frame = vec![0; size.ok_or(ErrorKind::InvalidData)?];
        self.stream.read_exact(&mut frame).map(|()| frame.into())
    }

    fn version<R: Request>(&self) -> Result<i16> {
        self.versions.get(&R::KEY).copied().filter(|&version| version >= R::VERSIONS.min).ok_or_else(|| {
            Report::invalid(format!("Kafka at {} lacks a request that the sink needs", self.address))
                .detail(format!("its key in the protocol is {}", R::KEY))
                .help("use brokers of Kafka 1.0 to 4, or others that have their transactions")
        })
    }
}

fn unreached(address: &str, error: &io::Error) -> Report {
    let reason = error.to_string();
    let code = match error.kind() {
        ErrorKind::Other => Code::SSL,
        _ if reason.contains("lookup") => Code::Resolve,
        _ => Code::BrokerTransportFailure,
    };
    of_connection(address, code, &reason)
}

fn lost(address: &str, error: &io::Error) -> Report {
    let reason = if error.kind() == ErrorKind::WouldBlock { "Timed out" } else { "Disconnected" };
    of_connection(address, Code::BrokerTransportFailure, reason)
}
