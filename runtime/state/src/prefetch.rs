//! Asking for memory ahead of its use, so that cache misses overlap.

/// How many items ahead of its place a loop asks.
const AHEAD: usize = 32;

/// Starts to bring an item into the cache. The index may be any.
///
/// On x86-64 it holds up nothing after it. Elsewhere it is a plain read.
#[allow(unsafe_code)]
#[inline(always)]
pub fn prefetch<T: Copy>(items: &[T], at: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch gives the program nothing and never faults, whatever the address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(items.as_ptr().wrapping_add(at).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    std::hint::black_box(items.get(at).copied());
}

/// What a loop that is `at` one of `items` should prefetch for.
#[inline(always)]
pub fn ahead<T: Copy>(items: &[T], at: usize) -> T {
    items[(at + AHEAD).min(items.len() - 1)]
}
