//! Turns a partition's entries into messages: joins chunks, decompresses, and splits batches.

use std::io::Read;
use std::ops::Range;

use bytes::Bytes;
use magnetar_proto::pb::{CompressionType, MessageMetadata, SingleMessageMetadata};
use prost::Message as _;

use super::place::Id;
use super::wire::{MOST_BYTES, sized};

/// In milliseconds of publish time. Until then, a message that lacks chunks keeps all later ones from being acknowledged.
const CHUNK_PATIENCE: u64 = 10 * 60 * 1000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Message {
    /// Where it is in its entry's `bytes`.
    Value(Range<usize>),
    Tombstone,
    /// With the reason, and what there is of it.
    Unreadable(&'static str, Range<usize>),
}

#[derive(Debug)]
pub(super) struct Entry {
    pub id: Id,
    pub bytes: Bytes,
    pub messages: Vec<Message>,
    /// What is no longer needed once they have been read.
    pub done: Id,
    /// The entry after it, if that is known.
    pub known: Id,
}

/// A message whose last chunk has yet to come.
struct Partial {
    uuid: String,
    /// The entry before its first chunk.
    before: Id,
    chunks: i32,
    /// It stops growing beyond [`MOST_BYTES`].
    bytes: Vec<u8>,
    published: u64,
}

/// Takes every entry of a partition, in order. Chunks of several producers may be interleaved.
pub(super) struct Opener {
    pub last: Id,
    /// Oldest first.
    partials: Vec<Partial>,
}

impl Opener {
    pub fn after(last: Id) -> Self {
        Self { last, partials: Vec::new() }
    }

    pub fn open(&mut self, id: Id, metadata: &MessageMetadata, body: Bytes) -> Entry {
        let whole = if metadata.num_chunks_from_msg() > 1 { self.join(metadata, &body) } else { Some(body) };
        let (bytes, mut messages) = whole.map_or_else(Default::default, |body| {
            unpack(metadata, &body).unwrap_or_else(|why| (body.clone(), vec![Message::Unreadable(why, 0..body.len())]))
        });
        // These come last, so that the others have the same indexes wherever reading began.
        let is_abandoned = |it: &mut Partial| metadata.publish_time.saturating_sub(it.published) > CHUNK_PATIENCE;
        let why = "a message before this one never got all of its chunks";
        messages.extend(self.partials.extract_if(.., is_abandoned).map(|_| Message::Unreadable(why, 0..0)));
        self.last = id;
        Entry { id, bytes, messages, done: self.partials.first().map_or(id, |oldest| oldest.before), known: Id::NONE }
    }

    /// Takes a chunk, and gives its message if that is now whole.
    fn join(&mut self, metadata: &MessageMetadata, chunk: &[u8]) -> Option<Bytes> {
        let (uuid, published) = (metadata.uuid(), metadata.publish_time);
        if metadata.chunk_id() == 0 && self.partials.iter().all(|it| it.uuid != uuid) {
            self.partials.push(Partial {
                uuid: uuid.into(),
                before: self.last,
                chunks: 0,
                bytes: Vec::new(),
                published,
            });
        }
        // Any other chunk has been sent twice, or is of a message that began before the place where reading did.
        let at = self.partials.iter().position(|it| it.uuid == uuid && it.chunks == metadata.chunk_id())?;
        let partial = &mut self.partials[at];
        partial.chunks += 1;
        if partial.bytes.len() <= MOST_BYTES {
            partial.bytes.extend_from_slice(chunk);
        }
        (partial.chunks == metadata.num_chunks_from_msg()).then(|| self.partials.remove(at).bytes.into())
    }
}

fn unpack(metadata: &MessageMetadata, body: &Bytes) -> Result<(Bytes, Vec<Message>), &'static str> {
    if !metadata.encryption_keys.is_empty() {
        return Err("it is encrypted");
    }
    if body.len().max(metadata.uncompressed_size() as usize) > MOST_BYTES {
        return Err("it is larger than 256MiB");
    }
    let bytes = decompress(metadata, body).ok_or("it cannot be decompressed")?;
    let messages = match metadata.num_messages_in_batch {
        _ if metadata.marker_type.is_some() => Vec::new(),
        Some(count) => split(&bytes, count).ok_or("its batch is damaged")?,
        None if metadata.null_value() => vec![Message::Tombstone],
        None => vec![Message::Value(0..bytes.len())],
    };
    Ok((bytes, messages))
}

fn decompress(metadata: &MessageMetadata, body: &Bytes) -> Option<Bytes> {
    let kind = CompressionType::try_from(metadata.compression.unwrap_or_default()).ok()?;
    let size = metadata.uncompressed_size() as usize;
    let mut out = if kind == CompressionType::None { Vec::new() } else { vec![0; size] };
    let written = match kind {
        CompressionType::None => return Some(body.clone()),
        CompressionType::Lz4 => lz4_flex::block::decompress_into(body, &mut out).ok()?,
        CompressionType::Zlib => {
            flate2::bufread::ZlibDecoder::new(&body[..]).read_exact(&mut out).ok().map(|()| size)?
        }
        CompressionType::Zstd => zstd::bulk::decompress_to_buffer(body, &mut out).ok()?,
        CompressionType::Snappy => snap::raw::Decoder::new().decompress(body, &mut out).ok()?,
    };
    (written == size).then(|| out.into())
}

/// Each message of a batch is the size of its metadata, that, and its value.
fn split(batch: &Bytes, count: i32) -> Option<Vec<Message>> {
    let mut rest = batch.clone();
    let next = |_| {
        let metadata = SingleMessageMetadata::decode(sized(&mut rest)?).ok()?;
        let start = batch.len() - rest.len();
        let size = usize::try_from(metadata.payload_size).ok().filter(|&size| size <= rest.len())?;
        bytes::Buf::advance(&mut rest, size);
        Some(if metadata.null_value() { Message::Tombstone } else { Message::Value(start..start + size) })
    };
    (0..count).map(next).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(entry: i64) -> Id {
        Id { ledger: 1, entry }
    }

    /// One of two chunks.
    fn chunk(uuid: &str, number: i32, publish_time: u64) -> MessageMetadata {
        let (uuid, chunk_id) = (Some(uuid.into()), Some(number));
        MessageMetadata { uuid, chunk_id, num_chunks_from_msg: Some(2), publish_time, ..Default::default() }
    }

    #[test]
    fn interleaved_and_repeated_chunks_are_joined_and_not_done_with_before_they_are_whole() {
        let mut opener = Opener::after(id(-1));
        let chunks = [("a", 0, "a0"), ("b", 0, "b0"), ("a", 0, "a0"), ("a", 1, "a1"), ("a", 1, "a1"), ("b", 1, "b1")];
        let opened = Vec::from_iter(chunks.into_iter().zip(0..).map(|((uuid, number, body), at)| {
            let entry = opener.open(id(at), &chunk(uuid, number, 0), body.into());
            format!("{} {}", String::from_utf8_lossy(&entry.bytes), entry.done.entry)
        }));
        assert_eq!(opened, [" -1", " -1", " -1", "a0a1 0", " 0", "b0b1 5"]);
    }

    #[test]
    fn a_message_that_never_gets_its_last_chunk_is_an_error_and_then_holds_nothing_back() {
        let mut opener = Opener::after(id(-1));
        opener.open(id(0), &chunk("a", 0, 0), "a0".into());
        let later = MessageMetadata { publish_time: CHUNK_PATIENCE + 1, ..Default::default() };
        let entry = opener.open(id(1), &later, "b".into());
        assert!(matches!(entry.messages[..], [Message::Value(_), Message::Unreadable(..)]), "{entry:?}");
        assert_eq!(entry.done, id(1));
    }

    #[test]
    fn damaged_entries_are_unreadable_and_never_cut_short() {
        let batch = MessageMetadata { num_messages_in_batch: Some(i32::MAX), ..Default::default() };
        let packed =
            |kind| MessageMetadata { compression: Some(kind), uncompressed_size: Some(9), ..Default::default() };
        for metadata in (1..=5).map(packed).chain([batch]) {
            let entry = Opener::after(id(-1)).open(id(0), &metadata, Bytes::from_static(b"\0\0\0\x02\x18\x01a"));
            assert!(matches!(entry.messages[..], [Message::Unreadable(..)]), "{entry:?}");
        }
    }
}
