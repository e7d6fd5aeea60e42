//! Mends a leak in componentize-py's runtime, which copies each `bytes` that it hands to the host and never frees the
//! copy. That would be every column of every output.
//!
//! Two edits of the same length, in its function `wit_dylib_pop_list`, make it hand over the `bytes` object's own
//! memory. The SDK's `_guest/app.py` keeps each result alive until the next call, and an import's caller its arguments.

const NOP: u8 = 0x01;

/// `local.set 4 (call $__rust_alloc (local.get 0) (i32.const 1))`, up to the five bytes of the function's number.
const ALLOCATE: &[u8] = &[0x20, 0, 0x41, 1, 0x10];
const SET_DESTINATION: &[u8] = &[0x21, 4];
const ALLOCATION_BYTES: usize = ALLOCATE.len() + 5 + SET_DESTINATION.len();

/// In between, it finds the object's memory and checks its length.
const BYTES_BETWEEN: usize = 25;

/// Unless the length is 0, `memory.copy (local.get 4) (i32.load offset=8 (local.get 3)) (local.get 0)`.
const COPY: &[u8] =
    &[0x02, 0x40, 0x20, 0, 0x45, 0x0d, 0, 0x20, 4, 0x20, 3, 0x28, 2, 8, 0x20, 0, 0xfc, 0x0a, 0, 0, 0x0b];

/// `local.set 4 (i32.load offset=8 (local.get 3))`
const LEND: &[u8] = &[0x20, 3, 0x28, 2, 8, 0x21, 4];

const CODE_BYTES: usize = ALLOCATION_BYTES + BYTES_BETWEEN + COPY.len();

/// Whether the code was found, in exactly one place. Otherwise nothing is changed.
pub fn mend(component: &mut [u8]) -> bool {
    let leaks = |code: &[u8]| {
        code[0] == ALLOCATE[0]
            && code.starts_with(ALLOCATE)
            && code[..ALLOCATION_BYTES].ends_with(SET_DESTINATION)
            && code.ends_with(COPY)
    };
    let places: Vec<_> = component.windows(CODE_BYTES).enumerate().filter(|(_, code)| leaks(code)).collect();
    let [(place, _)] = places[..] else { return false };
    let (allocation, rest) = component[place..place + CODE_BYTES].split_at_mut(ALLOCATION_BYTES);
    allocation.fill(NOP);
    let copy = &mut rest[BYTES_BETWEEN..];
    copy.fill(NOP);
    copy[..LEND.len()].copy_from_slice(LEND);
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_code_that_is_found_once_is_changed() {
        let between = [7; BYTES_BETWEEN];
        let code = [&[9], ALLOCATE, &[0xe7, 0x82, 0x80, 0x80, 0], SET_DESTINATION, &between, COPY, &[9]].concat();
        let mut twice = code.repeat(2);
        assert!(!mend(&mut twice) && twice == code.repeat(2));

        let mut once = code;
        assert!(mend(&mut once));
        assert_eq!(once, [&[9][..], &[NOP; 12], &between, LEND, &[NOP; 14], &[9]].concat());
        assert!(!mend(&mut once));
    }
}
