//! The compiled functions of the last few large modules. Most of a module in Python, JavaScript or Go is that language's
//! runtime, so after an edit nearly all of it has been compiled before.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use wasmtime::CacheStore;
use weir_record::threads::lock;

use crate::cache::Cache;

/// How many modules' functions are kept: enough for one in each language.
const PACKS: usize = 4;

/// It holds nothing between compilations.
#[derive(Debug, Default)]
pub struct FunctionCache {
    turn: Mutex<()>,
    compiling: Mutex<Option<Compiling>>,
}

/// Code by the compiler's digest of a function and its settings.
#[derive(Debug, Default)]
struct Compiling {
    /// Each with the pack that has it.
    known: HashMap<Vec<u8>, (usize, Vec<u8>)>,
    used: HashMap<Vec<u8>, Vec<u8>>,
    /// For each pack, how many more of its bytes have been used than have not.
    balances: [i64; PACKS],
}

fn pack_name(pack: usize) -> String {
    format!("functions-{pack}")
}

impl FunctionCache {
    fn compiling(&self) -> MutexGuard<'_, Option<Compiling>> {
        lock(&self.compiling)
    }

    /// Compiles with the functions in a cache, and leaves there those that it used: in place of the pack that gave most
    /// of its own, or else of the oldest.
    pub fn using<T>(&self, cache: &Cache, compile: impl FnOnce() -> wasmtime::Result<T>) -> wasmtime::Result<T> {
        let (_turn, mut compiling) = (lock(&self.turn), Compiling::default());
        for pack in 0..PACKS {
            let bytes = cache.read(&pack_name(pack)).unwrap_or_default();
            for (key, code) in postcard::from_bytes::<Vec<(&[u8], &[u8])>>(&bytes).unwrap_or_default() {
                compiling.balances[pack] -= code.len() as i64;
                compiling.known.insert(key.into(), (pack, code.into()));
            }
        }
        *self.compiling() = Some(compiling);
        let compiled = compile();
        let Compiling { used, balances, .. } = self.compiling().take().unwrap_or_default();
        let superseded = (0..PACKS).filter(|&pack| balances[pack] > 0).max_by_key(|&pack| balances[pack]);
        let oldest = || (0..PACKS).min_by_key(|&pack| cache.written(&pack_name(pack)));
        if let (Ok(_), Some(pack), Ok(bytes)) = (&compiled, superseded.or_else(oldest), postcard::to_stdvec(&used)) {
            cache.write(&pack_name(pack), &bytes);
        }
        compiled
    }
}

impl CacheStore for FunctionCache {
    fn get(&self, key: &[u8]) -> Option<Cow<'_, [u8]>> {
        let mut compiling = self.compiling();
        let Compiling { known, used, balances } = compiling.as_mut()?;
        if let Some((key, (pack, code))) = known.remove_entry(key) {
            balances[pack] += 2 * code.len() as i64;
            used.insert(key, code);
        }
        used.get(key).map(|code| code.clone().into())
    }

    fn insert(&self, key: &[u8], code: Vec<u8>) -> bool {
        self.compiling().as_mut().map(|compiling| compiling.used.insert(key.into(), code)).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edited_module_finds_its_functions_and_pushes_out_no_other_module_s() {
        let (root, functions) = (tempfile::tempdir().unwrap(), FunctionCache::default());
        let cache = Cache::open(root.path(), &crate::module::engine(Default::default()).unwrap()).unwrap();
        // Gives how many of the functions had to be compiled.
        let compile = |keys: &[u8]| {
            let is_new = |key: &&u8| functions.get(&[**key]).is_none() && functions.insert(&[**key], vec![**key; 9]);
            functions.using(&cache, || Ok(keys.iter().filter(is_new).count())).unwrap()
        };
        assert_eq!(compile(&[1, 2, 3]), 3);
        assert_eq!(Vec::from_iter((20..30).map(|edit| compile(&[10, 11, edit]))), [3, 1, 1, 1, 1, 1, 1, 1, 1, 1]);
        assert_eq!(compile(&[1, 2, 3]), 0);
        assert_eq!(functions.get(&[1]), None);
    }
}
