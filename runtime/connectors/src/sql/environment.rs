//! Keeps `PGSSLCERT` and its like from the driver. It reads them whenever it makes options, and cannot unset some.

use std::env;
use std::sync::OnceLock;

use sqlx::postgres::PgConnectOptions;
use weir_record::{Report, Result};

static BLANK: OnceLock<PgConnectOptions> = OnceLock::new();

/// Has connections to PostgreSQL take nothing from the environment, which it leaves as it was.
///
/// # Safety
/// The process must have no other thread yet.
#[allow(unsafe_code)]
pub unsafe fn ignore_postgres_variables() {
    let is_heeded = |name: &str| name.starts_with("PG") && !name.contains('=');
    let hidden = Vec::from_iter(env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_heeded)));
    // SAFETY: no other thread can be reading the environment. These two spare the driver a search for defaults.
    unsafe {
        hidden.iter().for_each(|(name, _)| env::remove_var(name));
        let stand_ins = ["PGHOST", "PGUSER"];
        stand_ins.iter().for_each(|name| env::set_var(name, "none"));
        BLANK.get_or_init(PgConnectOptions::new_without_pgpass);
        stand_ins.iter().for_each(|name| env::remove_var(name));
        hidden.iter().for_each(|(name, value)| env::set_var(name, value));
    }
}

/// Options that no variable has touched. They need a host and a user.
pub fn blank_options() -> Result<PgConnectOptions> {
    BLANK.get().cloned().ok_or_else(|| Report::internal("`ignore_postgres_variables` was not called"))
}
