//! The client's errors in plain words, and whether waiting can help.

use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::types::RDKafkaRespErr;
use weir_record::{Blame, Report};

const RIGHTS: &str = "grant the rights that the manual's page on Kafka lists";

pub(super) fn code_of(error: &KafkaError) -> Code {
    error.rdkafka_error_code().unwrap_or(Code::Unknown)
}

/// The code that has this number in the protocol.
pub(super) fn code_numbered(number: i16) -> Code {
    RDKafkaRespErr::try_from(i32::from(number)).map_or(Code::Unknown, Code::from)
}

pub(super) fn unusable_properties(why: String) -> Report {
    Report::invalid("Kafka's `properties` cannot be used").detail(why).help("mend or remove the one that it names")
}

/// The description of a code, without the client's own labels.
pub(super) fn in_words(code: Code) -> String {
    let shown = code.to_string();
    let words = shown.split_once(": ").map_or(&shown[..], |(_, words)| words.trim_end_matches(')'));
    words.to_lowercase()
}

/// What a connection's failure means. `reason` is the client's, and is only searched.
pub(super) fn of_connection(brokers: &str, code: Code, reason: &str) -> Report {
    let says = |words: &[&str]| words.iter().any(|word| reason.contains(word));
    let away = |why: &str, help: &str| {
        Report::new(Blame::Unreachable, format!("cannot reach Kafka at {brokers}: {why}")).help(help)
    };
    let wrong = |what: &str, help: &str| Report::invalid(format!("Kafka at {brokers} {what}")).help(help);
    let was_cut = says(&["transport failure", "Disconnected", "reset", "Timed out", "destroyed"]);
    match code {
        Code::Authentication if says(&["Unsupported SASL mechanism"]) => {
            wrong("does not offer that SASL mechanism", "set `sasl.mechanism` to one that it does")
        }
        Code::Authentication if says(&["not valid in current SASL state"]) => {
            wrong("does not use SASL on that port", "check the port and `security.protocol`")
        }
        Code::Authentication if !was_cut => wrong(
            "has refused the user name or password",
            "check `sasl.username`, `sasl.password` and `sasl.mechanism`",
        ),
        Code::SSL if says(&["certificate verify failed"]) => wrong(
            "has a certificate that cannot be verified",
            "set `ssl.ca.location` to the authority that signed it, and use a host's name that it holds",
        ),
        Code::SSL if says(&["alert"]) => {
            wrong("has refused the TLS connection", "check `ssl.certificate.location` and `ssl.key.location`")
        }
        Code::Resolve => {
            away("a broker's name is unknown", "check `brokers`, and the names that the brokers advertise")
        }
        _ if says(&["refused"]) => away("the connection was refused", "check `brokers`, and that Kafka is running"),
        _ if code == Code::SSL || says(&["Disconnected", "reset", "Invalid response", "SSL", "transport failure"]) => {
            away("it closes the connection", "check the port, and that `security.protocol` is the one that it expects")
        }
        _ => away("it does not answer", "check `brokers` and `security.protocol`, and that Kafka is running"),
    }
}

pub(super) fn not_allowed(doing: &str) -> Report {
    Report::invalid(format!("Kafka does not allow this user to {doing}")).help(RIGHTS)
}

/// What a broker's refusal means. `doing` is such as "read topic `a`".
pub(super) fn of_refusal(doing: &str, code: Code) -> Report {
    let cannot = format!("cannot {doing}: {}", in_words(code));
    match code {
        Code::TransactionalIdAuthorizationFailed => not_allowed("use transactional ids that start with `weir-`"),
        Code::TopicAuthorizationFailed | Code::GroupAuthorizationFailed | Code::ClusterAuthorizationFailed => {
            not_allowed(doing)
        }
        Code::InvalidTransactionTimeout => {
            Report::invalid(cannot).help("lower `transaction.timeout.ms` in `properties`")
        }
        Code::UnsupportedVersion
        | Code::UnsupportedFeature
        | Code::UnsupportedForMessageFormat
        | Code::UnsupportedCompressionType
        | Code::InvalidArgument
        | Code::InvalidTopic
        | Code::InvalidConfig
        | Code::InvalidReplicationFactor
        | Code::PolicyViolation => Report::invalid(cannot).help("check `properties`, and the brokers' settings"),
        _ => Report::temporary(cannot).help("see to the brokers, if it lasts"),
    }
}
