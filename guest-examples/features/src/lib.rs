//! Looks up a feature of each record's user in Redis, which it finds through Consul.
//!
//! After a fault of either service the job restarts and `open` asks Consul again, so the function follows a Redis that
//! has moved. Weir notices a failed connection by itself; what a service says must be marked as temporary.

use redis_client::{Redis, Reply};
use serde_json::Value;
use weir_sdk::http::Request;
use weir_sdk::{Error, Open, Record, Subtask};

#[derive(Record)]
struct Settings {
    consul: String,
    service: String,
    prefix: String,
}

struct Store {
    redis: Redis,
    prefix: String,
}

impl Open for Store {
    type Config = Settings;

    fn open(Settings { consul, service, prefix }: Settings, subtask: Subtask) -> Result<Self, Error> {
        let response = Request::get(format!("http://{consul}/v1/health/service/{service}?passing")).send()?;
        if response.status != 200 {
            return Err(Error::temporary(format!("Consul answers with status {}", response.status)));
        }
        let servers = addresses(&response.body)?;
        if servers.is_empty() {
            return Err(Error::temporary(format!("Consul knows no healthy `{service}`")));
        }
        let (host, port) = &servers[subtask.index as usize % servers.len()];
        let unreachable = |error| format!("cannot reach Redis at {host}:{port}: {error}");
        Ok(Self { redis: Redis::connect((&**host, *port)).map_err(unreachable)?, prefix })
    }
}

/// The host and port of each instance in Consul's answer. One without an address of its own has its node's.
fn addresses(answer: &[u8]) -> Result<Vec<(String, u16)>, Error> {
    let address = |entry: &Value| {
        let own = entry["Service"]["Address"].as_str().filter(|host| !host.is_empty());
        let host = own.or(entry["Node"]["Address"].as_str())?;
        Some((host.into(), entry["Service"]["Port"].as_u64()?.try_into().ok()?))
    };
    Ok(serde_json::from_slice::<Vec<Value>>(answer)?.iter().filter_map(address).collect())
}

#[derive(Record)]
struct Visit<'a> {
    user: &'a str,
}

#[derive(Record)]
struct Features {
    /// Null for a user whom the store does not know.
    spent: Option<i64>,
}

#[weir_sdk::map]
fn look_up(visit: Visit<'_>, store: &mut Store) -> Result<Features, Error> {
    store.redis.queue(&["GET", &format!("{}{}", store.prefix, visit.user)]);
    match store.redis.reply()? {
        Reply::Nil => Ok(Features { spent: None }),
        Reply::Value(text) => Ok(Features { spent: Some(str::from_utf8(&text)?.parse()?) }),
        // This one is about the key, so it fails only the record.
        Reply::Error(message) if message.starts_with("WRONGTYPE") => Err(message.into()),
        Reply::Error(message) => Err(Error::temporary(message)),
    }
}

weir_sdk::export!(look_up);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_service_without_an_address_is_at_its_nodes() {
        let answer = br#"[
            { "Node": { "Address": "node-1" }, "Service": { "Address": "", "Port": 6379 } },
            { "Node": { "Address": "node-2" }, "Service": { "Address": "redis-2", "Port": 6380 } }
        ]"#;
        assert_eq!(addresses(answer), Ok(vec![("node-1".into(), 6379), ("redis-2".into(), 6380)]));
    }
}
