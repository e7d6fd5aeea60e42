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
    let server_first = exchange(link, format!("n,,{client_first}"))?;
    let (nonce, salt, rounds) = challenge(&server_first, &own_nonce).ok_or_else(|| link.unproven("a bad challenge"))?;

    let mut salted = vec![0; mac.digest_algorithm().output_len()];
    pbkdf2::derive(hi, rounds, &salt, password.as_bytes(), &mut salted);
    let sign = |key: &[u8], text: &str| hmac::sign(&hmac::Key::new(mac, key), text.as_bytes());
    let [client_key, server_key] = ["Client Key", "Server Key"].map(|name| sign(&salted, name));
    let client_final = format!("c=biws,r={nonce}");
    let auth_message = format!("{client_first},{server_first},{client_final}");
    let signature = sign(digest::digest(mac.digest_algorithm(), client_key.as_ref()).as_ref(), &auth_message);
    let proof = Vec::from_iter(client_key.as_ref().iter().zip(signature.as_ref()).map(|(key, own)| key ^ own));

    let server_final = exchange(link, format!("{client_final},p={}", BASE64_STANDARD.encode(proof)))?;
    let expected = BASE64_STANDARD.encode(sign(server_key.as_ref(), &auth_message));
    if attribute(&server_final, "v=") == Some(&expected) { Ok(()) } else { Err(link.unproven("a bad signature")) }
}

fn challenge<'a>(server_first: &'a str, own_nonce: &str) -> Option<(&'a str, Vec<u8>, NonZeroU32)> {
    let nonce = attribute(server_first, "r=").filter(|nonce| nonce.starts_with(own_nonce))?;
    let rounds = attribute(server_first, "i=")?.parse().ok().filter(|rounds| ROUNDS.contains(rounds))?;
    Some((nonce, BASE64_STANDARD.decode(attribute(server_first, "s=")?).ok()?, NonZeroU32::new(rounds)?))
}

fn attribute<'a>(message: &'a str, start: &str) -> Option<&'a str> {
    message.split(',').find_map(|part| part.strip_prefix(start))
}
