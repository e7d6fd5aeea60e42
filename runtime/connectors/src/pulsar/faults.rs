//! Failed connections and refused requests in plain words, and whether waiting can help.

use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use magnetar_proto::pb::{BaseCommand, ServerError as Code};
use weir_record::{Blame, Report, Result, shortened};

/// How long a connection or a request may take.
pub(super) const REQUEST: Duration = Duration::from_secs(10);

/// Tries again for some seconds while a broker says that it is not ready, as when it loads a topic or hands one over.
pub(super) fn patiently<T>(mut work: impl FnMut() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + REQUEST / 2;
    loop {
        match work() {
            Err(fault) if fault.blame() == Blame::Temporary && Instant::now() < deadline => {
                std::thread::sleep(REQUEST / 50);
            }
            outcome => return outcome,
        }
    }
}

pub(super) fn away(address: &str, why: &str) -> Report {
    Report::new(Blame::Unreachable, format!("cannot reach Pulsar at {address}: {why}"))
        .help("check `url`, that Pulsar is running, and that the port is for `pulsar://` or `pulsar+ssl://` as given")
}

pub(super) fn of_connection(address: &str, error: &io::Error) -> Report {
    let why = match (error.get_ref().and_then(|inner| inner.downcast_ref()), error.kind()) {
        (Some(rustls::Error::InvalidCertificate(_)), _) => {
            return Report::invalid(format!("Pulsar at {address} has a certificate that cannot be verified"))
                .help("set `ca` to the authority that signed it, and use a host's name that it holds");
        }
        (Some(_), _) => "TLS has failed",
        (_, ErrorKind::ConnectionRefused) => "the connection was refused",
        (_, ErrorKind::TimedOut | ErrorKind::WouldBlock) => "it does not answer",
        (_, ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe) => {
            "it has closed the connection"
        }
        _ => &error.to_string(),
    };
    away(address, why)
}

/// A broker's no.
pub(super) struct Refused {
    pub code: Code,
    message: String,
}

impl Refused {
    /// The one that an answer holds, if any.
    pub fn within(answer: &BaseCommand) -> Option<Self> {
        let (code, message) = None
            .or(answer.error.as_ref().map(|it| (it.error, &it.message[..])))
            .or(answer.send_error.as_ref().map(|it| (it.error, &it.message[..])))
            .or(answer.lookup_topic_response.as_ref().and_then(|it| Some((it.error?, it.message()))))
            .or(answer.partition_metadata_response.as_ref().and_then(|it| Some((it.error?, it.message()))))
            .or(answer.ack_response.as_ref().and_then(|it| Some((it.error?, it.message()))))?;
        Some(Self { code: Code::try_from(code).unwrap_or(Code::UnknownError), message: message.into() })
    }

    /// The broker's words, without the names of Java's exceptions.
    pub fn reason(&self) -> String {
        let line = self.message.lines().next().unwrap_or_default();
        shortened(line.rsplit("Exception: ").next().unwrap_or(line)).into()
    }

    /// `doing` is such as "read topic `a`".
    pub fn report(&self, address: &str, has_token: bool, doing: &str) -> Report {
        let cannot = |why: &str| format!("cannot {doing}: {why}");
        match self.code {
            Code::AuthenticationError if has_token => {
                Report::invalid(format!("Pulsar at {address} has refused the token"))
                    .help("check that `token` is whole, is for this cluster and has not expired")
            }
            Code::AuthenticationError => {
                Report::invalid(format!("Pulsar at {address} needs a token")).help("add `token: \"${PULSAR_TOKEN}\"`")
            }
            Code::AuthorizationError => Report::invalid(format!("Pulsar does not allow this role to {doing}"))
                .help("check the topic's name, and grant the rights that the manual's page on Pulsar lists"),
            Code::TopicNotFound => Report::invalid(cannot("it does not exist"))
                .help("check its name and its namespace, or make it: Weir makes none of your topics"),
            Code::ConsumerBusy => Report::temporary(cannot("another consumer is using it"))
                .help("stop that consumer, or give the job a `subscription` of its own"),
            Code::IncompatibleSchema => Report::invalid(cannot("it takes only clients with a Pulsar schema"))
                .help("turn off `schemaValidationEnforced` for the topic"),
            Code::InvalidTopicName
            | Code::NotAllowedError
            | Code::TopicTerminatedError
            | Code::UnsupportedVersionError => {
                Report::invalid(cannot(&self.reason())).help("check the names, and the topic's policies")
            }
            _ => Report::temporary(cannot(&self.reason())).help("see to the brokers, if it lasts"),
        }
    }
}
