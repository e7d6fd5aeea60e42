//! In memory a key with a time to live has a deadline. Stored, it has the time of its last update instead, so that a job
//! can change its `ttl`.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use weir_state::{Part, Section};

const NEVER: i64 = i64::MAX;

/// Moves the deadlines of a part of a table with a `ttl`: back by that to store it, and forward to restore it.
pub fn shift_deadlines((section, rows): Part, by: i64) -> Part {
    let mut columns = rows.columns().to_vec();
    let deadlines = columns.get(1).and_then(|column| column.as_primitive_opt::<Int64Type>());
    let Some(deadlines) = deadlines.filter(|_| section == Section::Keys && by != 0) else { return (section, rows) };
    let shift = |time: i64| if time == NEVER { NEVER } else { time.saturating_add(by).min(NEVER - 1) };
    columns[1] = Arc::new(deadlines.unary::<_, Int64Type>(shift));
    (section, rows.with_columns(columns))
}
