//! A sink that keeps each user's latest total in Redis.
//!
//! After a crash some records come again. `SET` gives the same result however often it runs, which `INCRBY` would not.

use redis_client::{Redis, Reply};
use weir_sdk::{Error, Open, Record, Subtask};

/// Waiting for each reply would cost a round trip a record, so this many commands go together.
const PIPELINE: usize = 1000;

#[derive(Record)]
struct Settings {
    address: String,
    prefix: String,
}

struct Writer {
    redis: Redis,
    prefix: String,
    unconfirmed: usize,
}

impl Open for Writer {
    type Config = Settings;

    fn open(Settings { address, prefix }: Settings, _: Subtask) -> Result<Self, Error> {
        let redis = Redis::connect(&address).map_err(|error| format!("cannot reach Redis: {error}"))?;
        Ok(Self { redis, prefix, unconfirmed: 0 })
    }

    /// A checkpoint waits for this, so it covers only what Redis has confirmed.
    fn flush(&mut self) -> Result<(), Error> {
        for _ in 0..std::mem::take(&mut self.unconfirmed) {
            // No record is to blame if a `SET` fails: the server is full, or no longer the primary.
            if let Reply::Error(message) = self.redis.reply()? {
                return Err(Error::temporary(message));
            }
        }
        Ok(())
    }
}

#[derive(Record)]
struct Total<'a> {
    user: &'a str,
    cents: i64,
}

#[weir_sdk::sink]
fn store(total: Total<'_>, writer: &mut Writer) -> Result<(), Error> {
    writer.redis.queue(&["SET", &format!("{}{}", writer.prefix, total.user), &total.cents.to_string()]);
    writer.unconfirmed += 1;
    if writer.unconfirmed < PIPELINE { Ok(()) } else { writer.flush() }
}

weir_sdk::export!(store);
