//! Where a server's work runs. Whatever touches a user's code does so in a child process, so that a crash, a loop or a
//! want of memory costs that child alone.

mod child;
mod frames;
mod process;
mod slots;

pub use child::serve_parent;
pub use process::{CHILD_COMMAND, ChildLauncher, Children};
pub use slots::Slots;
