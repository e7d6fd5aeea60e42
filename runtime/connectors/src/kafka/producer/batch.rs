//! The messages for one partition, in version 2 of Kafka's format. Libraries would allocate for each message.
//!
//! ```text
//! batch:   i64 offset, i32 length, i32 leader's epoch, i8 version, u32 CRC-32C of the rest, i16 flags, i32 last offset,
//!          i64 first time, i64 latest time, i64 producer, i16 its epoch, i32 first sequence number, i32 count, messages
//! message: length, i8 flags, time and offset from the first's, key, value, count of headers, a name and a value for each
//! ```
//!
//! A message's numbers are zigzag varints. Its byte strings follow their length, which is -1 for a null.

use std::io::{self, Write};

use bytes::{BufMut, Bytes};
use lz4_flex::frame::{BlockSize, FrameEncoder, FrameInfo};

use crate::kafka::cluster::Cluster;

const HEADER: usize = 61;
/// Where the length's, and the checksum's, bytes begin.
const COUNTED: usize = 12;
const SUMMED: usize = 21;
const TRANSACTIONAL: i16 = 0x10;

/// The fewest and the most bytes that a message's own numbers take.
const FRAMING: [usize; 2] = [7, 36];

pub struct Message<'a> {
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub headers: &'a Headers,
    /// Not negative.
    pub time: i64,
}

impl Message<'_> {
    fn bytes(&self) -> usize {
        self.key.map_or(0, <[u8]>::len) + self.value.map_or(0, <[u8]>::len) + self.headers.bytes.len()
    }

    /// No batch that holds it is smaller, unless it is compressed.
    pub fn least_batch_size(&self) -> usize {
        HEADER + FRAMING[0] + self.bytes()
    }
}

#[derive(Default)]
pub struct Headers {
    count: i64,
    bytes: Vec<u8>,
}

impl Headers {
    pub fn clear(&mut self) {
        self.count = 0;
        self.bytes.clear();
    }

    pub fn push(&mut self, name: &str, value: Option<&[u8]>) {
        self.count += 1;
        put_part(&mut self.bytes, Some(name.as_bytes()));
        put_part(&mut self.bytes, value);
    }
}

#[derive(Default)]
pub struct RecordBatch {
    /// With room for the header, unless there is no message.
    bytes: Vec<u8>,
    count: i32,
    first_time: i64,
    latest_time: i64,
}

/// Who wrote a batch, by which a broker tells one that it has already, or one of a producer that has been fenced.
#[derive(Clone, Copy, Default)]
pub(super) struct Author {
    pub id: i64,
    pub epoch: i16,
    pub is_transactional: bool,
}

impl RecordBatch {
    /// How many messages it has.
    pub fn count(&self) -> i32 {
        self.count
    }

    /// Before compression.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn most_growth(&self, message: &Message<'_>) -> usize {
        HEADER.saturating_sub(self.size()) + FRAMING[1] + message.bytes()
    }

    pub fn push(&mut self, message: &Message<'_>) {
        if self.count == 0 {
            (self.bytes, self.first_time) = (vec![0; HEADER], message.time);
        }
        let (time, offset, headers) = (message.time - self.first_time, self.count.into(), message.headers);
        let numbers = [time, offset, length(message.key), length(message.value), headers.count];
        let (bytes, size) = (&mut self.bytes, 1 + numbers.map(number_size).iter().sum::<usize>() + message.bytes());
        put_number(bytes, size as i64);
        bytes.push(0);
        put_number(bytes, time);
        put_number(bytes, offset);
        put_part(bytes, message.key);
        put_part(bytes, message.value);
        put_number(bytes, headers.count);
        bytes.extend_from_slice(&headers.bytes);
        (self.count, self.latest_time) = (self.count + 1, self.latest_time.max(message.time));
    }

    /// Its bytes on the wire. It must have a message.
    pub(super) fn seal(self, author: Author, sequence: i32, compression: Compression) -> io::Result<Bytes> {
        let (codec, mut bytes) = compression.apply(self.bytes)?;
        let mut summed = &mut bytes[SUMMED..HEADER];
        summed.put_i16(codec | if author.is_transactional { TRANSACTIONAL } else { 0 });
        summed.put_i32(self.count - 1);
        summed.put_i64(self.first_time);
        summed.put_i64(self.latest_time);
        summed.put_i64(author.id);
        summed.put_i16(author.epoch);
        summed.put_i32(sequence);
        summed.put_i32(self.count);
        let (length, sum) = (bytes.len() - COUNTED, crc32c::crc32c(&bytes[SUMMED..]));
        let mut start = &mut bytes[..SUMMED];
        start.put_i64(0);
        start.put_i32(length as i32);
        start.put_i32(-1);
        start.put_i8(2);
        start.put_u32(sum);
        Ok(bytes.into())
    }
}

fn zigzag(number: i64) -> u64 {
    (number << 1 ^ number >> 63) as u64
}

fn number_size(number: i64) -> usize {
    (zigzag(number) | 1).ilog2() as usize / 7 + 1
}

#[inline(always)]
fn put_number(bytes: &mut Vec<u8>, number: i64) {
    let mut rest = zigzag(number);
    while rest >= 0x80 {
        bytes.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    bytes.push(rest as u8);
}

fn length(part: Option<&[u8]>) -> i64 {
    part.map_or(-1, |part| part.len() as i64)
}

#[inline(always)]
fn put_part(bytes: &mut Vec<u8>, part: Option<&[u8]>) {
    put_number(bytes, length(part));
    bytes.extend_from_slice(part.unwrap_or_default());
}

#[derive(Clone, Copy)]
pub enum Compression {
    None,
    Gzip(flate2::Compression),
    Snappy,
    Lz4,
    Zstd(i32),
}

impl Compression {
    pub fn of(cluster: &Cluster) -> Self {
        let level = cluster.number::<u32>("compression.level");
        match cluster.get("compression.type") {
            Some("gzip") => Self::Gzip(level.map(|level| flate2::Compression::new(level.min(9))).unwrap_or_default()),
            Some("snappy") => Self::Snappy,
            Some("lz4") => Self::Lz4,
            Some("zstd") => Self::Zstd(level.map_or(zstd::DEFAULT_COMPRESSION_LEVEL, u32::cast_signed)),
            _ => Self::None,
        }
    }

    /// Compresses all but the header, and gives the codec's number too.
    fn apply(self, batch: Vec<u8>) -> io::Result<(i16, Vec<u8>)> {
        let (header, messages) = batch.split_at(HEADER);
        Ok(match self {
            Self::None => (0, batch),
            Self::Gzip(level) => {
                let mut encoder = flate2::write::GzEncoder::new(header.to_vec(), level);
                (1, encoder.write_all(messages).and_then(|()| encoder.finish())?)
            }
            Self::Snappy => (2, [header, &snap::raw::Encoder::new().compress_vec(messages)?].concat()),
            Self::Lz4 => {
                let blocks = FrameInfo::new().block_size(BlockSize::Max64KB);
                let mut encoder = FrameEncoder::with_frame_info(blocks, header.to_vec());
                encoder.write_all(messages)?;
                (3, encoder.finish()?)
            }
            Self::Zstd(level) => (4, [header, &zstd::bulk::compress(messages, level)?].concat()),
        })
    }
}

#[cfg(test)]
mod tests {
    use kafka_protocol::records::RecordBatchDecoder;

    use super::*;

    #[test]
    fn another_decoder_reads_random_batches_whose_sizes_are_within_their_bounds() {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let part = |random: &mut fastrand::Rng| {
                let length = random.choice([0, 1, 63, 64, 200, 8191, 8192]).unwrap();
                (random.u8(..4) > 0).then(|| Bytes::from(vec![random.u8(..); length]))
            };
            let (mut batch, mut expected) = (RecordBatch::default(), Vec::new());
            for offset in 0..random.i32(1..200) {
                let own = Vec::from_iter((0..random.u8(..3)).map(|name| (name.to_string(), part(&mut random))));
                let (key, value, mut headers) = (part(&mut random), part(&mut random), Headers::default());
                own.iter().for_each(|(name, value)| headers.push(name, value.as_deref()));
                let time = random.i64(0..) >> random.u32(..64);
                let message = Message { key: key.as_deref(), value: value.as_deref(), headers: &headers, time };
                let (before, most) = (batch.size(), batch.most_growth(&message));
                batch.push(&message);
                assert!(
                    (message.least_batch_size() + before.saturating_sub(HEADER)..=before + most)
                        .contains(&batch.size())
                );
                expected.push((key, value, own, time, 40 + offset, (7, 3, true)));
            }
            let author = Author { id: 7, epoch: 3, is_transactional: true };
            let decoded = RecordBatchDecoder::decode(&mut batch.seal(author, 40, Compression::None).unwrap()).unwrap();
            let found = decoded.records.into_iter().map(|it| {
                let headers = Vec::from_iter(it.headers.into_iter().map(|(name, value)| (name.to_string(), value)));
                let author = (it.producer_id, it.producer_epoch, it.transactional);
                (it.key, it.value, headers, it.timestamp, it.sequence, author)
            });
            assert!(found.eq(expected), "seed {seed}");
        }
    }
}
