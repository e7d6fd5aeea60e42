//! Files that survive a crash, and the points at which tests make one.

mod fail_point;
pub mod local;
mod storage;

pub use fail_point::fail_point;
pub use storage::{NewFile, Storage, StoredFile};
