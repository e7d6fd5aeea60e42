//! One cold key as bytes. They never outlive the process, so they are no part of the stored format.
//!
//! ```text
//! entry    the length of the rest, the key's length, the key, when it is due in each lane, its rows
//! integer  00 for null; 01 to 08, then so many bytes of its zigzag form; 09 for the greatest; else 0a plus that form
//! ```

use weir_record::column::append_bytes;

/// When a key is due, for each [`super::Lane`].
pub type Dues = [i64; 3];

pub const NULL: u8 = 0;
const GREATEST: u8 = 9;
const SMALL: u8 = 10;

#[inline(always)]
pub fn write_integer(out: &mut Vec<u8>, value: i64) {
    let zigzag = (value << 1 ^ value >> 63) as u64;
    if zigzag <= u64::from(u8::MAX - SMALL) {
        out.push(SMALL + zigzag as u8);
    } else if value == i64::MAX {
        out.push(GREATEST);
    } else {
        let length = zigzag.ilog2() as usize / 8 + 1;
        append_bytes(out, &(u128::from(zigzag) << 8 | length as u128).to_le_bytes(), 1 + length);
    }
}

/// `None` if the bytes do not start with an integer, or with a null.
#[inline(always)]
pub fn read_integer(bytes: &mut &[u8]) -> Option<i64> {
    let zigzag = match *bytes.split_off_first()? {
        small @ SMALL.. => u64::from(small - SMALL),
        GREATEST => return Some(i64::MAX),
        NULL => return None,
        length => {
            let block = bytes.first_chunk().map(|block| u64::from_le_bytes(*block) & u64::MAX >> (64 - 8 * length));
            let own = bytes.split_off(..usize::from(length))?;
            block.unwrap_or_else(|| own.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
        }
    };
    Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}

/// Bytes that follow their length.
#[inline(always)]
pub fn read_sized<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = read_integer(bytes)?;
    bytes.split_off(..length as usize)
}

/// An entry without its leading length.
#[derive(Clone, Copy)]
pub struct Entry<'a>(pub &'a [u8]);

impl<'a> Entry<'a> {
    #[inline(always)]
    pub fn key(mut self) -> Option<&'a [u8]> {
        read_sized(&mut self.0)
    }

    /// Its key, when it is due, and its rows.
    #[inline(always)]
    pub fn open(self) -> Option<(&'a [u8], Dues, &'a [u8])> {
        let mut rest = self.0;
        let key = read_sized(&mut rest)?;
        Some((key, [read_integer(&mut rest)?, read_integer(&mut rest)?, read_integer(&mut rest)?], rest))
    }
}

/// Entries on their way to disk.
#[derive(Default)]
pub struct Draft {
    bytes: Vec<u8>,
    starts: Vec<usize>,
}

impl Draft {
    pub fn with_capacity(entries: usize, bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes), starts: Vec::with_capacity(entries) }
    }

    /// Starts an entry whose key is the first `length` bytes of `source`, and gives the buffer for its rows.
    #[inline]
    pub fn start(&mut self, (source, length): (&[u8], usize), dues: Dues) -> &mut Vec<u8> {
        self.starts.push(self.bytes.len());
        write_integer(&mut self.bytes, length as i64);
        append_bytes(&mut self.bytes, source, length);
        dues.into_iter().for_each(|due| write_integer(&mut self.bytes, due));
        &mut self.bytes
    }

    pub fn push(&mut self, entry: Entry<'_>) {
        self.starts.push(self.bytes.len());
        self.bytes.extend_from_slice(entry.0);
    }

    #[inline]
    pub fn get(&self, at: usize) -> Entry<'_> {
        Entry(&self.bytes[self.starts[at]..self.starts.get(at + 1).copied().unwrap_or(self.bytes.len())])
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn count(&self) -> usize {
        self.starts.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_of_every_length_read_back_and_cut_ones_do_not() {
        let near_powers = (0..64).flat_map(|bits| [-1, 0, 1].map(|step| (1_i64 << bits).wrapping_add(step)));
        for value in near_powers.chain(120..126).flat_map(|value| [value, value.wrapping_neg()]) {
            let mut bytes = Vec::new();
            write_integer(&mut bytes, value);
            assert_eq!(read_integer(&mut &bytes[..bytes.len() - 1]), None);
            assert_eq!(read_integer(&mut &bytes[..]), Some(value));
            bytes.extend([0xff; 9]);
            let mut rest = &bytes[..];
            assert_eq!((read_integer(&mut rest), rest.len()), (Some(value), 9));
        }
    }
}
