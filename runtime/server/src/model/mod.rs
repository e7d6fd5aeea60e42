//! The bodies of the HTTP API. Their comments are the descriptions in its OpenAPI document.

mod answers;
mod requests;

pub use answers::*;
pub use requests::*;
