//! The hashes by which Kafka's clients choose a key's partition.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use rdkafka::bindings as c;

type Hash =
    unsafe extern "C" fn(*const c::rd_kafka_topic_t, *const c_void, usize, i32, *mut c_void, *mut c_void) -> i32;

pub struct Partitioner {
    hash: Option<Hash>,
    /// Whether a null key, and an empty one, may go anywhere.
    spreads: [bool; 2],
}

impl Partitioner {
    /// By librdkafka's name for it. The default is as Java's client.
    pub fn named(name: Option<&str>) -> Self {
        let name = name.unwrap_or("murmur2_random");
        let hash: Option<Hash> = match name.trim_end_matches("_random") {
            "murmur2" => Some(c::rd_kafka_msg_partitioner_murmur2),
            "consistent" => Some(c::rd_kafka_msg_partitioner_consistent),
            "fnv1a" => Some(c::rd_kafka_msg_partitioner_fnv1a),
            _ => None,
        };
        Self { hash, spreads: [name.ends_with("_random"), name == "consistent_random"] }
    }

    /// One of so many partitions, or `None` if any will do.
    pub fn choose(&self, key: Option<&[u8]>, partitions: usize) -> Option<usize> {
        let is_spread = key.map_or(self.spreads[0], |key| key.is_empty() && self.spreads[1]);
        let (hash, key, count) = (self.hash.filter(|_| !is_spread)?, key.unwrap_or_default(), partitions.max(1) as i32);
        // SAFETY: these three read nothing but the key.
        Some(unsafe { hash(null(), key.as_ptr().cast(), key.len(), count, null_mut(), null_mut()) } as usize)
    }
}
