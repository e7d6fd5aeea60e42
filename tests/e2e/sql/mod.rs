//! The `sql` sink, against a real PostgreSQL and a real MariaDB.

pub mod database;
