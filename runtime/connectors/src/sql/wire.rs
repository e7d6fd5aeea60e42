//! The driver's connection to either kind of database, and the plain questions that both answer alike.

use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Executor, MySqlConnection, PgConnection, Row, SqlSafeStr};

use super::address::Options;

/// Rows of an answer, as text. Null is empty.
pub type Rows = Vec<Vec<String>>;

/// The text of a statement is Weir's own or the job file's, with each name quoted. No record's value is ever in it.
pub enum Wire {
    Postgres(PgConnection),
    MySql(MySqlConnection),
}

/// Runs the same code on either connection, which have no trait object in common.
macro_rules! on_either {
    ($wire:expr, $connection:ident => $work:expr) => {
        match $wire {
            Wire::Postgres($connection) => $work,
            Wire::MySql($connection) => $work,
        }
    };
}

impl Wire {
    pub async fn connect(options: &Options) -> sqlx::Result<Self> {
        Ok(match options {
            Options::Postgres(options) => Self::Postgres(options.connect().await?),
            Options::MySql(options) => Self::MySql(options.connect().await?),
        })
    }

    /// Runs statements that have no parameters, and gives the number of rows that they matched.
    pub async fn run(&mut self, sql: &str) -> sqlx::Result<u64> {
        on_either!(self, connection => Ok(connection.execute(AssertSqlSafe(sql)).await?.rows_affected()))
    }

    /// Runs a statement with texts for its parameters, and gives the number of rows that it matched.
    pub async fn change(&mut self, sql: &str, parameters: &[&str]) -> sqlx::Result<u64> {
        on_either!(self, connection => {
            let query = parameters.iter().fold(sqlx::query(AssertSqlSafe(sql)), |query, text| query.bind(*text));
            Ok(connection.execute(query).await?.rows_affected())
        })
    }

    /// Runs a query whose parameters and columns are all text.
    pub async fn ask(&mut self, sql: &str, parameters: &[&str]) -> sqlx::Result<Rows> {
        on_either!(self, connection => {
            let query = parameters.iter().fold(sqlx::query(AssertSqlSafe(sql)), |query, text| query.bind(*text));
            let rows = connection.fetch_all(query).await?;
            let texts = rows.iter().map(|row| {
                (0..row.len()).map(|at| row.try_get_unchecked(at).map(Option::<String>::unwrap_or_default)).collect()
            });
            texts.collect()
        })
    }

    /// Has the database read a statement without running it. PostgreSQL answers with the id of each parameter's type.
    pub async fn prepare(&mut self, sql: &str) -> sqlx::Result<Vec<u32>> {
        let sql = AssertSqlSafe(sql).into_sql_str();
        match self {
            Self::MySql(connection) => connection.prepare(sql).await.map(|_| Vec::new()),
            Self::Postgres(connection) => {
                let prepared = connection.prepare(sql).await?;
                let types = sqlx::Statement::parameters(&prepared).and_then(|types| types.left()).unwrap_or_default();
                Ok(types.iter().map(|ty| ty.oid().map_or(0, |id| id.0)).collect())
            }
        }
    }

    pub async fn close(self) -> sqlx::Result<()> {
        on_either!(self, connection => connection.close().await)
    }
}
