//! Where the binary's memory comes from.
//!
//! Batches are freed on other threads than made them, at which the system's allocator is slow and mimalloc is not. The
//! largest blocks, such as the columns of large state, are mapped singly instead. They then grow without a copy, and
//! can have huge pages, which for all other memory would double what a job takes.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::ptr::null_mut;

use mimalloc::MiMalloc;
use rustix::mm::{self, Advice, MapFlags, MremapFlags, ProtFlags};

const LEAST_MAPPED: usize = 16 << 20;
const HUGE_PAGE: usize = 2 << 20;
const LEAST_PAGE: usize = 4 << 10;

pub struct Allocator;

/// The length of a block's own mapping, if it has one.
#[inline(always)]
fn mapped(size: usize, align: usize) -> Option<usize> {
    (size >= LEAST_MAPPED && align <= LEAST_PAGE).then(|| size.next_multiple_of(HUGE_PAGE))
}

/// So many bytes of zeros, or null.
#[cold]
fn map(length: usize) -> *mut u8 {
    // SAFETY: the mapping is new, and the advice changes none of its bytes.
    unsafe {
        let start = mm::mmap_anonymous(null_mut(), length, ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE);
        start.inspect(|&start| _ = mm::madvise(start, length, Advice::LinuxHugepage)).unwrap_or(null_mut()).cast()
    }
}

// SAFETY: a block's layout alone decides where it is from, and callers pass the layout that it was given for.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller promises.
        mapped(layout.size(), layout.align()).map_or_else(|| unsafe { MiMalloc.alloc(layout) }, map)
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller promises.
        mapped(layout.size(), layout.align()).map_or_else(|| unsafe { MiMalloc.alloc_zeroed(layout) }, map)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block is no longer used, and goes back to where it is from.
        unsafe {
            match mapped(layout.size(), layout.align()) {
                None => MiMalloc.dealloc(block, layout),
                Some(length) => _ = mm::munmap(block.cast(), length),
            }
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the block is of this layout, and the new size is valid for its alignment. A failure leaves it as it was.
        unsafe {
            match [layout.size(), size].map(|size| mapped(size, layout.align())) {
                [None, None] => MiMalloc.realloc(block, layout, size),
                [Some(old), Some(new)] => {
                    mm::mremap(block.cast(), old, new, MremapFlags::MAYMOVE).unwrap_or(null_mut()).cast()
                }
                _ => {
                    let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(block, layout.size().min(size));
                        self.dealloc(block, layout);
                    }
                    moved
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use super::*;

    #[test]
    fn a_freed_block_is_no_longer_resident_where_nothing_freed_is_kept() {
        weir_state::keep_nothing_freed();
        let (block, pages) = (std::hint::black_box(vec![1_u8; 2 << 20]), std::fs::File::open("/proc/self/pagemap"));
        let middle = (block[1 << 20..].as_ptr().addr() / rustix::param::page_size()) as u64;
        let is_resident = || {
            let mut entry = [0; 8];
            pages.as_ref().unwrap().read_exact_at(&mut entry, middle * 8).unwrap();
            u64::from_ne_bytes(entry) >> 63 == 1
        };
        assert!(is_resident());
        drop(block);
        assert!(!is_resident());
    }

    #[test]
    fn a_block_keeps_its_bytes_as_it_grows_into_a_mapping_and_shrinks_out_of_it() {
        let mut numbers = Vec::new();
        for bytes in [1 << 20, LEAST_MAPPED, 3 * LEAST_MAPPED + 8, LEAST_MAPPED + 8, LEAST_MAPPED - 8] {
            numbers.truncate(bytes / 8);
            numbers.extend(numbers.len() as u64..bytes as u64 / 8);
            numbers.shrink_to_fit();
            assert!(numbers.iter().copied().eq(0..bytes as u64 / 8));
        }
        assert!(std::hint::black_box(vec![0_u8; LEAST_MAPPED + 1]).iter().all(|&byte| byte == 0));
    }
}
