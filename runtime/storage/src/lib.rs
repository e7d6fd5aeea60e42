//! Files that survive a crash, and the points at which tests make one.

mod fail_point;
mod fence;
pub mod files;
pub mod local;
pub mod remote;
mod storage;
mod user_folders;

pub use fail_point::fail_point;
pub use fence::{Fence, folder_identity};
pub use storage::{NewFile, Storage, StoredFile};
pub use user_folders::{cache_folder, user_folder};
