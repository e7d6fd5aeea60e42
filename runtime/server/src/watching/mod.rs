//! What is kept for whoever watches a job, be it a server's or that of `weir run --ui`.

mod logs;
mod samples;
mod trend;
mod view;

pub use self::logs::Log;
pub use self::samples::Samples;
pub use self::trend::Trend;
pub use self::view::{Deployed, paths};
