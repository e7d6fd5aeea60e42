//! Sends rows, in the quickest way that the database and the target allow.

use std::sync::Arc;

use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::mysql::{MySqlArguments, MySqlTypeInfo};
use sqlx::postgres::{PgArgumentBuffer, PgArguments, PgTypeInfo};
use sqlx::{Arguments, AssertSqlSafe, Encode, Executor, MySql, MySqlConnection, PgConnection, Postgres, Type};
use weir_record::{Report, Result};

use super::dialect::Dialect;
use super::link::Link;
use super::values::{Cells, Values};
use super::wire::Wire;

/// `COPY` sends pieces of this size, so the server reads one while the next is written.
const COPY_PIECE: usize = 64 << 10;
/// The most parameters and bytes in one of MySQL's statements, unless one row has more.
const MAX_PARAMETERS: usize = 8192;
const MAX_BYTES: usize = 1 << 20;
/// At most so many bytes of a packet are its header, or go with one of its values.
const PACKET_HEADER: usize = 32;
const VALUE_HEADER: usize = 12;
/// PostgreSQL's id of the type `text`.
const TEXT: u32 = 25;

pub enum Method {
    /// PostgreSQL's `COPY`.
    Copy(String),
    /// One statement, with an array of text for each column.
    Arrays(String),
    /// A statement with a list of parameters for each row. The one at `n` takes 2^n rows, so a few are all it needs.
    Tuples { statements: Vec<Arc<str>>, max_packet: usize },
    /// A statement for each row.
    Each { statement: Arc<str>, max_packet: Option<usize> },
}

fn max_packet(link: &mut Link) -> Result<usize> {
    let size = link.ask("SELECT CAST(@@max_allowed_packet AS CHAR)", &[])?.concat().concat();
    size.parse::<usize>().map(|size| size.saturating_sub(PACKET_HEADER)).map_err(Report::internal)
}

/// A bound on the bytes that a row adds to one of MySQL's packets.
pub fn packet_size(columns: &[Values], row: usize) -> usize {
    columns.iter().map(|column| VALUE_HEADER + column.text(row).map_or(0, <[u8]>::len)).sum()
}

impl Method {
    pub fn each(link: &mut Link, statement: String) -> Result<Self> {
        let max_packet = (link.dialect() == Dialect::MySql).then(|| max_packet(link)).transpose()?;
        Ok(Self::Each { statement: statement.into(), max_packet })
    }

    /// `row` is the list of parameters, which goes between `head` and `tail` once for each row.
    pub fn tuples(link: &mut Link, head: &str, row: &str, tail: &str) -> Result<Self> {
        let max_packet = max_packet(link)?;
        let most = (MAX_PARAMETERS / row.matches('?').count()).min(max_packet / 2 / (row.len() + 1)).max(1);
        let statement = |power: u32| format!("{head}{}{tail}", vec![row; 1 << power].join(",")).into();
        Ok(Self::Tuples { statements: (0..=most.ilog2()).map(statement).collect(), max_packet })
    }

    /// The largest [`packet_size`] that the server takes. A larger row would make it hang up.
    pub fn max_packet(&self) -> Option<usize> {
        match self {
            Self::Tuples { max_packet, .. } => Some(*max_packet),
            Self::Each { max_packet, .. } => *max_packet,
            _ => None,
        }
    }

    /// After an error, some of the rows may be in.
    pub async fn send(&self, wire: &mut Wire, columns: &[Values], rows: &[usize]) -> sqlx::Result<()> {
        match (self, wire) {
            (Self::Copy(sql), Wire::Postgres(connection)) => copy(connection, sql, columns, rows).await?,
            (Self::Arrays(sql), Wire::Postgres(connection)) => {
                let arguments = bind::<PgArguments, _>(columns.iter().map(|column| TextArray { column, rows }))?;
                connection.execute(sqlx::query_with(AssertSqlSafe(sql.as_str()), arguments)).await?;
            }
            (Self::Each { statement, .. }, Wire::Postgres(connection)) => {
                for &row in rows {
                    let texts = columns.iter().map(|column| column.text(row).map(String::from_utf8_lossy));
                    let arguments = bind::<PgArguments, _>(texts)?;
                    connection.execute(sqlx::query_with(AssertSqlSafe(statement.clone()), arguments)).await?;
                }
            }
            (Self::Each { statement, .. }, Wire::MySql(connection)) => {
                tuples(connection, std::slice::from_ref(statement), 0, columns, rows).await?;
            }
            (Self::Tuples { statements, max_packet }, Wire::MySql(connection)) => {
                tuples(connection, statements, MAX_BYTES.min(*max_packet), columns, rows).await?;
            }
            _ => return Err(sqlx::Error::InvalidArgument("a plan is for another kind of database".into())),
        }
        Ok(())
    }
}

fn bind<'a, A: Arguments, V>(mut values: impl Iterator<Item = V>) -> sqlx::Result<A>
where
    V: Encode<'a, A::Database> + Type<A::Database>,
{
    let mut arguments = A::default();
    values.try_for_each(|value| arguments.add(value)).map_err(sqlx::Error::Encode)?;
    Ok(arguments)
}

fn copy_escape(byte: u8) -> Option<u8> {
    match byte {
        b'\\' => Some(b'\\'),
        b'\t' => Some(b't'),
        b'\n' => Some(b'n'),
        b'\r' => Some(b'r'),
        _ => None,
    }
}

async fn copy(connection: &mut PgConnection, sql: &str, columns: &[Values], rows: &[usize]) -> sqlx::Result<()> {
    let mut copying = connection.copy_in_raw(sql).await?;
    let mut piece = Vec::new();
    for &row in rows {
        for column in columns {
            match column.text(row) {
                None => piece.extend_from_slice(b"\\N"),
                Some(text) if column.is_plain => piece.extend_from_slice(text),
                Some(text) => text.iter().for_each(|&byte| match copy_escape(byte) {
                    Some(letter) => piece.extend_from_slice(&[b'\\', letter]),
                    None => piece.push(byte),
                }),
            }
            piece.push(b'\t');
        }
        piece.pop();
        piece.push(b'\n');
        if piece.len() >= COPY_PIECE {
            copying.send(&piece[..]).await?;
            piece.clear();
        }
    }
    copying.send(piece).await?;
    copying.finish().await.map(drop)
}

/// Some rows of a column, as PostgreSQL's `text[]`.
struct TextArray<'a> {
    column: &'a Values,
    rows: &'a [usize],
}

impl Type<Postgres> for TextArray<'_> {
    fn type_info() -> PgTypeInfo {
        <Vec<String> as Type<Postgres>>::type_info()
    }
}

impl Encode<'_, Postgres> for TextArray<'_> {
    fn encode_by_ref(&self, out: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        // Its dimensions, flags and items' type, then its length and first index.
        out.extend([1, 0, TEXT, self.rows.len().try_into()?, 1].map(u32::to_be_bytes).as_flattened());
        for &row in self.rows {
            let text = self.column.text(row);
            out.extend_from_slice(&text.map_or(Ok(-1), |text| i32::try_from(text.len()))?.to_be_bytes());
            out.extend_from_slice(text.unwrap_or_default());
        }
        Ok(IsNull::No)
    }
}

async fn tuples(
    connection: &mut MySqlConnection,
    statements: &[Arc<str>],
    max_bytes: usize,
    columns: &[Values],
    mut rows: &[usize],
) -> sqlx::Result<()> {
    while !rows.is_empty() {
        let mut bytes = 0;
        let fitting = rows.iter().take(1 << (statements.len() - 1)).take_while(|&&row| {
            bytes += packet_size(columns, row);
            bytes <= max_bytes
        });
        let power = fitting.count().max(1).ilog2() as usize;
        let (now, later) = rows.split_at(1 << power);
        let cells = now.iter().flat_map(|&row| columns.iter().map(move |column| Cell { column, row }));
        let arguments = bind::<MySqlArguments, _>(cells)?;
        connection.execute(sqlx::query_with(AssertSqlSafe(statements[power].clone()), arguments)).await?;
        rows = later;
    }
    Ok(())
}

/// One of MySQL's parameters. Null has its column's type too, or the server would prepare the statement again.
struct Cell<'a> {
    column: &'a Values,
    row: usize,
}

impl Type<MySql> for Cell<'_> {
    fn type_info() -> MySqlTypeInfo {
        <str as Type<MySql>>::type_info()
    }
}

impl Encode<'_, MySql> for Cell<'_> {
    fn produces(&self) -> Option<MySqlTypeInfo> {
        match self.column.cells {
            Cells::Integers(_) => Some(<i64 as Type<MySql>>::type_info()),
            Cells::Floats(_) => Some(<f64 as Type<MySql>>::type_info()),
            Cells::Bytes(_) => Some(<[u8] as Type<MySql>>::type_info()),
            Cells::Texts(_) => None,
        }
    }

    fn encode_by_ref(&self, out: &mut Vec<u8>) -> Result<IsNull, BoxDynError> {
        match &self.column.cells {
            _ if self.column.is_null(self.row) => Ok(IsNull::Yes),
            Cells::Integers(values) => Encode::<MySql>::encode(values[self.row], out),
            Cells::Floats(values) => Encode::<MySql>::encode(values[self.row], out),
            Cells::Texts(texts) | Cells::Bytes(texts) => Encode::<MySql>::encode(texts.get(self.row), out),
        }
    }
}
