//! Calls a user's function so that a bad record costs only itself.

use std::time::Instant;

use arrow_array::ArrayRef;
use arrow_buffer::ScalarBuffer;
use weir_record::{Answer, Batch, Binding, Bound, Call, Failure, FieldPath, Report, Result};

use crate::pace::Pace;
use crate::{Function, Rejection, Subject};

/// What came of the first rows of a batch.
#[derive(Debug, Default)]
pub struct Results {
    /// How many rows were dealt with. None means that the caller should try again, with as many rows as it then may.
    pub consumed: usize,
    /// The results, without times or marks.
    pub records: Batch,
    /// The row that each result stems from; `None` if each consumed row gave one.
    pub parents: Option<ScalarBuffer<u32>>,
    pub rejections: Vec<Rejection>,
}

impl Results {
    /// A batch of the results' rows, with the times, marks and origins of `consumed`, but no columns.
    pub fn descend_from(&self, consumed: Batch) -> Batch {
        match &self.parents {
            Some(parents) => consumed.descend(parents),
            None => consumed.with_columns(Vec::new()),
        }
    }

    /// Takes the results of the rows `passed` for those of the whole batch, whose other rows are `held_back`.
    fn among(mut self, passed: &[u32], mut held_back: Vec<Rejection>, rows: usize) -> Self {
        let own = |row: usize| passed[row];
        self.parents = Some(match &self.parents {
            Some(parents) => parents.iter().map(|&row| own(row as usize)).collect(),
            None => (0..self.consumed).map(own).collect(),
        });
        self.consumed = passed.get(self.consumed).map_or(rows, |&next| next as usize);
        self.rejections.iter_mut().for_each(|it| it.subject = Subject::Row(own(it.row()) as usize));
        held_back.retain(|rejection| rejection.row() < self.consumed);
        self.rejections.append(&mut held_back);
        self.rejections.sort_by_key(Rejection::row);
        self
    }
}

/// What came of a call that succeeds or fails as a whole.
pub enum Whole<T> {
    Done(T),
    /// This step or event failed, so nothing of the call counts.
    Failed(Rejection),
    /// Nothing came of it. Try again, with as many rows as are then allowed.
    Again,
}

/// The rows below `rows` that are not among the `rejections`.
pub fn passed(rejections: &[Rejection], rows: usize) -> ScalarBuffer<u32> {
    let mut rejected = rejections.iter().map(Rejection::row).peekable();
    (0..rows).filter(|row| rejected.next_if_eq(row).is_none()).map(|row| row as u32).collect()
}

/// The input of the function `name` from a stream's columns, and the rows whose nulls it does not take.
pub fn bind(name: &str, binding: &Binding, columns: Vec<ArrayRef>, rows: usize) -> Result<(Batch, Vec<Rejection>)> {
    let Bound { batch, nulls } = binding.apply(&Batch::new(rows, columns))?;
    let reject = |(row, field)| {
        let message = format!("function `{name}` needs a value for `{field}`, but it is null");
        Rejection::of_row(row, message, "declare the field as optional in the function")
    };
    Ok((batch, nulls.into_iter().map(reject).collect()))
}

pub struct Caller {
    pub name: String,
    function: Box<dyn Function>,
    reads: Option<Vec<FieldPath>>,
    binding: Binding,
    pace: Pace,
}

impl Caller {
    pub fn new(planned: &weir_plan::Function, function: Box<dyn Function>) -> Self {
        let (name, reads, binding) = (planned.name.clone(), planned.reads.clone(), planned.binding.clone());
        Self { name, function, reads, binding, pace: Pace::new() }
    }

    /// How many rows the next call may have.
    pub fn rows(&self) -> usize {
        self.pace.rows()
    }

    /// See [`bind`].
    pub fn bind(&self, input: &Batch) -> Result<(Batch, Vec<Rejection>)> {
        let columns = self.reads.as_ref().map_or_else(|| Ok(input.columns().to_vec()), |key| input.fields(key))?;
        bind(&self.name, &self.binding, columns, input.rows())
    }

    /// Calls the function once, on the first rows of a batch of its step's input. Each row succeeds or fails alone.
    pub fn call(&mut self, call: Call<'_>, input: &Batch) -> Result<Results> {
        let rows = input.rows().min(self.rows());
        let (mut batch, held_back) = self.bind(&Batch::new(input.rows(), input.columns().to_vec()).split_at(rows).0)?;
        let passed = (!held_back.is_empty()).then(|| passed(&held_back, rows));
        let picked: Vec<u32>;
        let call = match (call, &passed) {
            (Call::Reduce { accumulators, slots }, None) => Call::Reduce { accumulators, slots: &slots[..rows] },
            (Call::Reduce { accumulators, slots }, Some(passed)) => {
                picked = passed.iter().map(|&row| slots[row as usize]).collect();
                Call::Reduce { accumulators, slots: &picked }
            }
            (other, _) => other,
        };
        if let Some(passed) = &passed {
            batch = batch.take(passed)?;
        }
        let results = match if batch.rows() == 0 { Whole::Again } else { self.attempt(call, &batch)? } {
            Whole::Done(Answer { consumed, records, parents, failures, .. }) => Results {
                consumed,
                records,
                parents,
                rejections: failures.into_iter().map(|it| self.rejection(it)).collect(),
            },
            Whole::Failed(rejection) => Results {
                consumed: 1,
                parents: Some(Vec::new().into()),
                rejections: vec![rejection],
                ..Results::default()
            },
            Whole::Again => Results::default(),
        };
        Ok(match passed {
            Some(passed) => results.among(&passed, held_back, rows),
            None => results,
        })
    }

    /// Makes a call whose first failure undoes all of it. `input` has been bound.
    pub fn call_whole(&mut self, call: Call<'_>, input: &Batch) -> Result<Whole<Answer>> {
        Ok(match self.attempt(call, input)? {
            Whole::Done(mut answer) => match answer.failures.pop() {
                Some(failure) => Whole::Failed(self.rejection(failure)),
                None => Whole::Done(answer),
            },
            other => other,
        })
    }

    pub fn flush(&mut self) -> Result<()> {
        self.function.demand(Call::Flush, &Batch::default(), "flush").map(drop).map_err(|report| self.named(report))
    }

    pub fn close(&mut self) -> Result<()> {
        self.function.close().map_err(|report| self.named(report))
    }

    /// It fails only if a single record or timer crashed, and so is to blame.
    fn attempt(&mut self, call: Call<'_>, input: &Batch) -> Result<Whole<Answer>> {
        let (sent, started) = (call.units(input), Instant::now());
        Ok(match self.function.call(call, input).map_err(|report| self.named(report))? {
            Ok(answer) => {
                if answer.consumed > 0 {
                    self.pace.answered(sent, answer.consumed, started.elapsed());
                }
                Whole::Done(answer)
            }
            Err(_) if sent > 1 => {
                self.pace.crashed(sent, started.elapsed());
                Whole::Again
            }
            Err(crash) if crash.worn => Whole::Again,
            Err(crash) => {
                self.pace.blamed();
                let message = format!("function `{}` {}", self.name, crash.message);
                Whole::Failed(Rejection {
                    subject: Subject::Row(0),
                    message,
                    help: crash.help,
                    temporary: crash.temporary,
                })
            }
        })
    }

    fn rejection(&self, Failure { row, message, temporary }: Failure) -> Rejection {
        let message = format!("function `{}` failed: {message}", self.name);
        Rejection { subject: Subject::Row(row), message, help: None, temporary }
    }

    fn named(&self, report: Report) -> Report {
        report.reworded(|message| format!("function `{}` {message}", self.name))
    }
}
