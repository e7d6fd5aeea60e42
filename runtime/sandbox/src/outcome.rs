//! Checks that what a call returned fits the rows that it was given.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_buffer::ScalarBuffer;
use weir_record::{Answer, Batch, Failure, Kind, Schema, Signature};

use crate::columns::{Malformed, checked, never_falls, scalars};
use crate::log::shorten;
use crate::wire;

pub fn failure(wire::Failure { row, error }: wire::Failure) -> Failure {
    Failure { row: row as usize, message: shorten(error.message), temporary: error.temporary }
}

/// The parents of `outputs` outputs, which must ascend and be below `consumed`.
pub fn parents(bytes: Vec<u8>, outputs: usize, consumed: usize) -> Result<ScalarBuffer<u32>, Malformed> {
    let parents = scalars::<u32>(bytes, outputs).map_err(|fault| format!("in the parent rows, {fault}"))?;
    if !never_falls(&parents) || parents.last().is_some_and(|&last| last as usize >= consumed) {
        return Err("the parent rows are out of order, or are not among the input".into());
    }
    Ok(parents)
}

/// The answer to a call that has failed as a whole, at one of its `steps`.
pub fn failed(at: wire::Failure, steps: usize) -> Result<Answer, Malformed> {
    if at.row as usize >= steps {
        return Err("what failed is not among the input".into());
    }
    Ok(Answer { failures: vec![failure(at)], ..Answer::default() })
}

/// The answer to a call about no row, which has failed.
pub fn refused(error: wire::Error) -> Answer {
    Answer { failures: vec![failure(wire::Failure { row: 0, error })], ..Answer::default() }
}

/// The answer of a source.
pub fn portion(wire::Portion { records, position }: wire::Portion, source: &Signature) -> Result<Answer, Malformed> {
    let position = match position.rows {
        0 => Batch::default(),
        1 => checked(position, &source.input.schema()).map_err(|fault| format!("in the position, {fault}"))?,
        _ => return Err("there is more than one position".into()),
    };
    Ok(Answer { consumed: 1, records: checked(records, &source.output.schema())?, position, ..Answer::default() })
}

/// The answer of a sink that was given `rows` rows. It is that of a filter which passes none.
pub fn written(failures: Vec<wire::Failure>, rows: usize) -> Result<Answer, Malformed> {
    let outcome = wire::Outcome { consumed: rows as u32, failures, ..wire::Outcome::default() };
    answer(outcome, rows, Kind::Filter, &Schema::default())
}

/// The answer to a call over `rows` rows that must give `count` accumulators of `schema`.
pub fn accumulators(
    records: wire::Batch<Vec<u8>>,
    count: usize,
    rows: usize,
    schema: &Schema,
) -> Result<Answer, Malformed> {
    if records.rows as usize != count {
        return Err(format!("there are {} accumulators, and not {count}", records.rows));
    }
    Ok(Answer { consumed: rows, records: checked(records, schema)?, ..Answer::default() })
}

/// The answer to a call over `rows` rows, from a function of `kind` that gives `schema`.
pub fn answer(outcome: wire::Outcome, rows: usize, kind: Kind, schema: &Schema) -> Result<Answer, Malformed> {
    let (consumed, outputs) = (outcome.consumed as usize, outcome.records.rows as usize);
    if !(1..=rows).contains(&consumed) {
        return Err(format!("it claims to have dealt with {consumed} rows of {rows}"));
    }
    let failures: Vec<_> = outcome.failures.into_iter().map(failure).collect();
    if !failures.is_sorted_by(|a, b| a.row < b.row) || failures.last().is_some_and(|last| last.row >= consumed) {
        return Err("the failed rows are out of order, or are not among the input".into());
    }

    let one_each = outcome.parents.is_empty() && outputs == consumed;
    let parents = (!one_each).then(|| parents(outcome.parents, outputs, consumed)).transpose()?;
    let repeats =
        |parents: &[u32]| parents.iter().zip(parents.iter().skip(1)).fold(false, |seen, (a, b)| seen | (a == b));
    if !matches!(kind, Kind::FlatMap | Kind::Window) && parents.as_deref().is_some_and(repeats) {
        return Err("a row has more than one output".into());
    }
    let has_output = |row: usize| parents.as_ref().is_none_or(|parents| parents.binary_search(&(row as u32)).is_ok());
    if failures.iter().any(|failure| has_output(failure.row)) {
        return Err("a row that failed has an output".into());
    }
    let may_drop = matches!(kind, Kind::Filter | Kind::FlatMap | Kind::Window);
    if !may_drop && outputs + failures.len() != consumed {
        return Err("a row has neither an output nor an error".into());
    }
    Ok(Answer { consumed, records: checked(outcome.records, schema)?, parents, failures, ..Answer::default() })
}

/// Turns each choice of a partition that does not exist into that row's failure.
pub fn reject_unknown_partitions(mut answer: Answer, partitions: u32) -> Result<Answer, Malformed> {
    let picks = answer.records.columns()[0].as_primitive::<Int32Type>();
    if picks.null_count() > 0 {
        return Err("a partition is null".into());
    } else if picks.values().iter().all(|&pick| (pick as u32) < partitions) {
        return Ok(answer);
    }
    let (mut outputs, mut parents) = (Vec::new(), Vec::new());
    for (output, pick) in picks.values().iter().map(|&pick| pick as u32).enumerate() {
        let row = answer.parents.as_ref().map_or(output as u32, |parents| parents[output]);
        if pick < partitions {
            outputs.push(output as u32);
            parents.push(row);
        } else {
            let message = format!("it picked partition {pick}, but they run from 0 to {}", partitions - 1);
            answer.failures.push(Failure { row: row as usize, message, temporary: false });
        }
    }
    answer.failures.sort_by_key(|failure| failure.row);
    answer.records = answer.records.take(&outputs.into()).map_err(|error| error.to_string())?;
    answer.parents = Some(parents.into());
    Ok(answer)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(kind: Kind, consumed: u32, outputs: u32, parents: &[u32], failed: &[u32]) -> Result<Answer, Malformed> {
        let failure = |&row| wire::Failure { row, error: wire::Error { message: "no".into(), temporary: false } };
        let outcome = wire::Outcome {
            consumed,
            records: wire::Batch { rows: outputs, columns: Vec::new() },
            parents: parents.iter().flat_map(|row| row.to_le_bytes()).collect(),
            failures: failed.iter().map(failure).collect(),
        };
        answer(outcome, 3, kind, &Schema::default())
    }

    #[test]
    fn sound_outcomes_pass() {
        assert!(check(Kind::Map, 3, 3, &[], &[]).unwrap().parents.is_none());
        assert_eq!(check(Kind::Map, 2, 1, &[1], &[0]).unwrap().failures[0].row, 0);
        assert_eq!(check(Kind::Filter, 3, 0, &[], &[]).unwrap().parents.unwrap().len(), 0);
        assert_eq!(check(Kind::FlatMap, 3, 3, &[0, 0, 2], &[1]).unwrap().records.rows(), 3);
    }

    #[test]
    fn outcomes_that_lose_repeat_or_invent_rows_are_refused() {
        for (outcome, fault) in [
            (check(Kind::Map, 0, 0, &[], &[]), "dealt with 0"),
            (check(Kind::Map, 4, 4, &[], &[]), "dealt with 4"),
            (check(Kind::Map, 3, 2, &[0, 1], &[]), "neither"),
            (check(Kind::Map, 3, 3, &[], &[1]), "failed has an output"),
            (check(Kind::Map, 3, 1, &[0], &[2, 1]), "failed rows"),
            (check(Kind::Filter, 2, 0, &[], &[2]), "failed rows"),
            (check(Kind::Filter, 3, 2, &[1, 1], &[]), "more than one"),
            (check(Kind::FlatMap, 3, 2, &[1, 0], &[]), "parent rows are"),
            (check(Kind::FlatMap, 2, 1, &[2], &[]), "parent rows are"),
            (check(Kind::FlatMap, 3, u32::MAX, &[0], &[]), "in the parent rows"),
        ] {
            assert!(outcome.as_ref().is_err_and(|message| message.contains(fault)), "{fault}: {outcome:?}");
        }
    }
}
