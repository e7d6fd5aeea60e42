//! Names and secrets that no one can guess.

use weir_record::{Report, Result};

/// So many random bytes, in hex.
///
/// # Errors
/// If the system has no randomness to give.
pub fn random_hex<const BYTES: usize>() -> Result<String> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map_err(Report::internal)?;
    Ok(hex(&bytes))
}

/// Two lower-case digits for each byte.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
