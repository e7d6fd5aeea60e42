//! One state of every key, and the view of it that a function reads through during a call.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use weir_record::threads::lock;
use weir_record::{Collections, Edit, Type, encoded};

use crate::cells::Cells;
use crate::usage::Bytes;

pub type Map = BTreeMap<Box<[u8]>, Box<[u8]>>;

pub enum Holder {
    Value(Cells),
    /// Items in a row, and the bytes of all lists.
    List(Vec<Vec<u8>>, usize),
    /// With the type of the maps' keys, and the bytes of all maps.
    Map(Vec<Map>, Type, usize),
    Broadcast(Map, Type),
}

/// About the bytes that an entry takes in a map, whose nodes are half full, if its key and value have `length`.
fn entry_bytes(length: usize) -> usize {
    length + 72
}

/// The bytes of a map's first node, which even one entry takes.
fn root_bytes(map: &Map) -> usize {
    if map.is_empty() { 0 } else { 320 }
}

impl Holder {
    pub fn grow_to(&mut self, keys: usize) {
        match self {
            Holder::Value(cells) => cells.grow_to(keys),
            Holder::List(lists, _) => lists.resize(keys, Vec::new()),
            Holder::Map(maps, ..) => maps.resize(keys, Map::new()),
            Holder::Broadcast(..) => {}
        }
    }

    /// Gives back its memory, once no key has any of it.
    pub fn shrink(&mut self) {
        match self {
            Holder::Value(cells) => *cells = Cells::default(),
            Holder::List(lists, _) => *lists = Vec::new(),
            Holder::Map(maps, ..) => *maps = Vec::new(),
            Holder::Broadcast(..) => {}
        }
    }

    /// Broadcast state cannot leave memory, and is not counted.
    pub fn bytes(&self) -> Bytes {
        match self {
            Holder::Value(cells) => cells.bytes(),
            Holder::List(lists, heap) => Bytes::of(lists).and_heap(*heap),
            Holder::Map(maps, _, heap) => Bytes::of(maps).and_heap(*heap),
            Holder::Broadcast(..) => Bytes::default(),
        }
    }

    /// Brings keys' values into the cache, so that the misses overlap.
    pub fn fetch(&self, keys: &[u32]) {
        if let Holder::Value(cells) = self {
            cells.fetch_all(keys);
        }
    }

    pub fn is_keyed(&self) -> bool {
        !matches!(self, Holder::Broadcast(..))
    }

    /// A value's bytes; for a list or a map, one byte unless it is empty.
    #[inline]
    pub fn summary(&self, key: usize) -> &[u8] {
        match self {
            Holder::Value(cells) => cells.get(key),
            Holder::List(lists, _) => &[1][..lists[key].len().min(1)],
            Holder::Map(maps, ..) => &[1][..maps[key].len().min(1)],
            Holder::Broadcast(map, _) => &[1][..map.len().min(1)],
        }
    }

    fn map(&self, key: usize) -> Option<&Map> {
        match self {
            Holder::Map(maps, ..) => Some(&maps[key]),
            Holder::Broadcast(map, _) => Some(map),
            _ => None,
        }
    }

    /// Visits what it takes to put a key's state back: one [`Edit::Put`] each, in two pieces.
    #[inline]
    pub fn visit(&self, key: usize, mut visit: impl FnMut([&[u8]; 2])) {
        match (self, self.map(key)) {
            (_, Some(map)) => map.iter().for_each(|(key, value)| visit([key, value])),
            _ if self.summary(key).is_empty() => {}
            (Holder::List(lists, _), _) => visit([&lists[key], &[]]),
            _ => visit([self.summary(key), &[]]),
        }
    }

    /// `data` has been checked against the state's types.
    pub fn edit(&mut self, key: usize, edit: Edit, data: &[u8]) {
        match self {
            Holder::Value(cells) => cells.write(key, data, data.len()),
            Holder::List(lists, heap) => {
                *heap -= lists[key].capacity();
                if edit == Edit::Put {
                    lists[key].extend_from_slice(data)
                } else {
                    lists[key] = Vec::new()
                }
                *heap += lists[key].capacity();
            }
            Holder::Map(maps, ty, heap) => {
                *heap -= root_bytes(&maps[key]);
                let (added, removed) = edit_map(&mut maps[key], ty, edit, data);
                *heap = *heap + added + root_bytes(&maps[key]) - removed;
            }
            Holder::Broadcast(map, ty) => drop(edit_map(map, ty, edit, data)),
        }
    }
}

/// Gives the bytes of the entries that it has added, and of those that it has removed.
fn edit_map(map: &mut Map, key_type: &Type, edit: Edit, data: &[u8]) -> (usize, usize) {
    let (mut value, bytes) = (data, |key: &[u8], value: Box<[u8]>| entry_bytes(key.len() + value.len()));
    let change = match (edit, encoded::skip(key_type, &mut value)) {
        (Edit::Put, Some(())) => {
            let key = &data[..data.len() - value.len()];
            (entry_bytes(data.len()), map.insert(key.into(), value.into()).map_or(0, |old| bytes(key, old)))
        }
        (Edit::Remove, _) => (0, map.remove(data).map_or(0, |old| bytes(data, old))),
        _ => (0, std::mem::take(map).into_iter().map(|(key, value)| bytes(&key, value)).sum()),
    };
    // A map that has been emptied entry by entry keeps its first node.
    if map.is_empty() {
        map.clear();
    }
    change
}

pub type Shared = Arc<Mutex<Vec<Holder>>>;

/// The lists and maps of one call's keys.
pub struct View {
    pub holders: Shared,
    pub keys: Vec<u32>,
}

impl Collections for View {
    fn read(&self, state: usize, slot: usize) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        let append = |pieces: [&[u8]; 2]| pieces.into_iter().for_each(|piece| bytes.extend_from_slice(piece));
        lock(&self.holders).get(state)?.visit(*self.keys.get(slot)? as usize, append);
        Some(bytes)
    }

    fn look_up(&self, state: usize, slot: usize, key: &[u8]) -> Option<Vec<u8>> {
        let holders = lock(&self.holders);
        Some(
            holders
                .get(state)?
                .map(*self.keys.get(slot)? as usize)?
                .get(key)
                .map_or(Vec::new(), |value| value.to_vec()),
        )
    }
}
