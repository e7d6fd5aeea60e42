//! The bodies of the HTTP API. Their comments are the descriptions in its OpenAPI document.

mod answers;
mod job;
mod requests;

pub use answers::*;
pub use job::*;
pub use requests::*;
