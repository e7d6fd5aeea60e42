//! Logging in with PLAIN or SCRAM. Kafka hashes a password as it was typed, which general SASL libraries first normalise.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use aws_lc_rs::{digest, hmac, pbkdf2, rand};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kafka_protocol::messages::{SaslAuthenticateRequest, SaslHandshakeRequest};
use weir_record::{Report, Result};

use super::link::Link;
use crate::kafka::cluster::Cluster;
use crate::kafka::faults::code_numbered;

/// Kafka asks for no fewer rounds of hashing, and more would hold the sink up.
const ROUNDS: std::ops::RangeInclusive<u32> = 4096..=1_000_000;

pub(super) fn log_in(link: &mut Link, cluster: &Cluster) -> Result<()> {
    let Some(mechanism) = cluster.get("sasl.mechanism") else { return Ok(()) };
    let [user, password] = ["sasl.username", "sasl.password"].map(|name| cluster.get(name).unwrap_or_default());
    let answer = link.ask(&SaslHandshakeRequest::default().with_mechanism(mechanism.to_owned().into()))?;
    require_success(link, answer.error_code)?;
    match mechanism {
        "SCRAM-SHA-256" => scram(link, user, password, (pbkdf2::PBKDF2_HMAC_SHA256, hmac::HMAC_SHA256)),
        "SCRAM-SHA-512" => scram(link, user, password, (pbkdf2::PBKDF2_HMAC_SHA512, hmac::HMAC_SHA512)),
        _ => exchange(link, format!("\0{user}\0{password}")).map(drop),
    }
}

fn require_success(link: &Link, code: i16) -> Result<()> {
    if code == 0 { Ok(()) } else { Err(link.refusal(code_numbered(code))) }
}

fn exchange(link: &mut Link, message: String) -> Result<String> {
    let answer = link.ask(&SaslAuthenticateRequest::default().with_auth_bytes(message.into()))?;
    let lifetime = u32::try_from(answer.session_lifetime_ms).ok().filter(|&milliseconds| milliseconds > 0);
    link.expires_at = lifetime.map(|milliseconds| Instant::now() + Duration::from_millis(milliseconds.into()) * 3 / 4);
    require_success(link, answer.error_code).map(|()| String::from_utf8_lossy(&answer.auth_bytes).into())
}

/// The names are those of RFC 5802.
fn scram(link: &mut Link, user: &str, password: &str, (hi, mac): (pbkdf2::Algorithm, hmac::Algorithm)) -> Result<()> {
    let mut random = [0; 24];
    rand::fill(&mut random).map_err(Report::internal)?;
    let own_nonce = BASE64_STANDARD.encode(random);
    let client_first = format!("n={},r={own_nonce}", user.replace('=', "=3D").replace(',', "=2C"));
    let server_first = scram_exchange(link, format!("n,,{client_first}"))?;
    let (nonce, salt, rounds) = challenge(&server_first, &own_nonce).ok_or_else(|| link.unproven("a bad challenge"))?;

    let mut salted = vec![0; mac.digest_algorithm().output_len()];
    pbkdf2::derive(hi, rounds, &salt, password.as_bytes(), &mut salted);
    let sign = |key: &[u8], text: &str| hmac::sign(&hmac::Key::new(mac, key), text.as_bytes());
    let [client_key, server_key] = ["Client Key", "Server Key"].map(|name| sign(&salted, name));
    let client_final = format!("c=biws,r={nonce}");
    let auth_message = format!("{client_first},{server_first},{client_final}");
    let signature = sign(digest::digest(mac.digest_algorithm(), client_key.as_ref()).as_ref(), &auth_message);
    let proof = Vec::from_iter(client_key.as_ref().iter().zip(signature.as_ref()).map(|(key, own)| key ^ own));

    let server_final = scram_exchange(link, format!("{client_final},p={}", BASE64_STANDARD.encode(proof)))?;
    let expected = BASE64_STANDARD.encode(sign(server_key.as_ref(), &auth_message));
    if attribute(&server_final, "v=") == Some(&expected) { Ok(()) } else { Err(link.unproven("a bad signature")) }
}

/// SCRAM can refuse a login in its own message, without an error code of Kafka's.
fn scram_exchange(link: &mut Link, message: String) -> Result<String> {
    let answer = exchange(link, message)?;
    match attribute(&answer, "e=") {
        Some(reason) => Err(link.refusal(reason)),
        None => Ok(answer),
    }
}

fn challenge<'a>(server_first: &'a str, own_nonce: &str) -> Option<(&'a str, Vec<u8>, NonZeroU32)> {
    let nonce = attribute(server_first, "r=").filter(|nonce| nonce.starts_with(own_nonce))?;
    let rounds = attribute(server_first, "i=")?.parse().ok().filter(|rounds| ROUNDS.contains(rounds))?;
    Some((nonce, BASE64_STANDARD.decode(attribute(server_first, "s=")?).ok()?, NonZeroU32::new(rounds)?))
}

fn attribute<'a>(message: &'a str, start: &str) -> Option<&'a str> {
    message.split(',').find_map(|part| part.strip_prefix(start))
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::{TcpListener, TcpStream};

    use kafka_protocol::messages::api_versions_response::ApiVersion;
    use kafka_protocol::messages::{ApiKey, ApiVersionsResponse, SaslAuthenticateResponse, SaslHandshakeResponse};
    use kafka_protocol::protocol::Encodable;

    use super::*;

    fn answer<T: Encodable>(socket: &mut TcpStream, version: i16, to: impl Fn(&str) -> T) {
        let mut size = [0; 4];
        socket.read_exact(&mut size).unwrap();
        let mut request = vec![0; u32::from_be_bytes(size) as usize];
        socket.read_exact(&mut request).unwrap();
        let mut frame = request[4..8].to_vec();
        to(&String::from_utf8_lossy(&request)).encode(&mut frame, version).unwrap();
        socket.write_all(&[&(frame.len() as u32).to_be_bytes(), &frame[..]].concat()).unwrap();
    }

    /// Why a login fails at a broker that sends these messages, with the client's nonce in place of `NONCE`.
    fn failure(messages: &[&str]) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let properties = [["sasl.mechanism", "SCRAM-SHA-256"], ["sasl.username", "user"], ["sasl.password", "secret"]];
        let cluster = serde_json::json!({ "brokers": address, "properties": properties });
        let broker = || {
            let mut socket = listener.accept().unwrap().0;
            let offered = [ApiKey::SaslHandshake, ApiKey::SaslAuthenticate]
                .map(|key| ApiVersion::default().with_api_key(key as i16).with_max_version(1));
            answer(&mut socket, 0, |_| ApiVersionsResponse::default().with_api_keys(offered.to_vec()));
            answer(&mut socket, 1, |_| SaslHandshakeResponse::default());
            for message in messages {
                answer(&mut socket, 1, |request| {
                    let message = message.replace("NONCE", attribute(request, "r=").unwrap());
                    SaslAuthenticateResponse::default().with_auth_bytes(message.into())
                });
            }
        };
        std::thread::scope(|scope| {
            scope.spawn(broker);
            Link::open(&serde_json::from_value(cluster).unwrap(), None, &address).err().unwrap().to_string()
        })
    }

    #[test]
    fn a_failed_scram_login_names_its_cause() {
        let challenge = "r=NONCEmore,s=c2FsdA==,i=4096";
        for (messages, cause) in [
            (&["e=unknown-user"][..], "refused the user name or password"),
            (&[challenge, "e=invalid-proof"], "refused the user name or password"),
            (&["r=another,s=c2FsdA==,i=4096"], "a bad challenge"),
            (&["r=NONCEmore,s=c2FsdA==,i=1"], "a bad challenge"),
            (&[challenge, "v=Zm9yZ2Vk"], "a bad signature"),
        ] {
            let failure = failure(messages);
            assert!(failure.contains(cause), "{messages:?}: {failure}");
        }
    }
}
