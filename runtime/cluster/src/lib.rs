//! Where a server's work runs: in child processes, of its own or of workers that have joined it. Whatever touches a
//! user's code does so in a child, so that a crash, a loop or a want of memory costs that child alone.

mod child;
mod frames;
mod hosting;
mod link;
mod placement;
mod process;
mod protocol;
mod secrets;
mod sharing;
mod slots;
mod spread;
mod worker;

pub use child::serve_parent;
pub use process::{CHILD_COMMAND, Children};
pub use protocol::{Contact, Offer, Welcome, build};
pub use secrets::{hex, random_hex};
pub use sharing::require_shareable;
pub use slots::{Share, Slots};
pub use spread::Spread;
pub use worker::{WorkerSettings, work};
