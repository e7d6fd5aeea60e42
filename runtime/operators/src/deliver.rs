//! A `function` sink. It may hold records back until it is flushed, so they are kept until then, for the instance that
//! replaces one which crashes.

use std::time::{Duration, Instant};

use weir_plan::Side;
use weir_record::{Answer, Batch, Blame, Call, Crash, Result};

use crate::caller::Caller;
use crate::operator::BATCH_BYTES;
use crate::{Function, Operator, Output};

/// While records keep coming, it is flushed this often, or after a batch's worth of bytes.
const FLUSH_INTERVAL: Duration = Duration::from_secs(1);

pub struct Deliver {
    caller: Caller,
    /// Since when it has had records that are not flushed, and how many bytes.
    unflushed: Option<(Instant, usize)>,
}

impl Deliver {
    pub fn new(planned: &weir_plan::Function, function: Box<dyn Function>) -> Self {
        let function = Resending { function, unflushed: Vec::new(), has_lost_them: false };
        Self { caller: Caller::new(planned, Box::new(function)), unflushed: None }
    }
}

impl Operator for Deliver {
    fn process(&mut self, _: Side, input: Batch) -> Result<Output> {
        if input.rows() == 0 {
            return Ok(Output::default());
        }
        let results = self.caller.call(Call::Write, &input)?;
        let bytes_a_row = input.size().div_ceil(input.rows());
        let (since, bytes) = self.unflushed.get_or_insert_with(|| (Instant::now(), 0));
        *bytes += results.consumed * bytes_a_row;
        if *bytes >= BATCH_BYTES || since.elapsed() >= FLUSH_INTERVAL {
            self.flush()?;
        }
        Ok(Output { rejections: results.rejections, rest: input.split_at(results.consumed).1, ..Output::default() })
    }

    fn needs_flush(&self) -> bool {
        self.unflushed.is_some()
    }

    fn flush(&mut self) -> Result<()> {
        self.unflushed.take().map_or(Ok(()), |_| self.caller.flush())
    }

    fn close(&mut self) -> Result<()> {
        self.flush().and_then(|()| self.caller.close())
    }
}

struct Resending {
    function: Box<dyn Function>,
    /// The rows that it has taken since its last flush.
    unflushed: Vec<Batch>,
    has_lost_them: bool,
}

impl Function for Resending {
    fn call(&mut self, call: Call<'_>, input: &Batch) -> Result<Result<Answer, Crash>> {
        if std::mem::take(&mut self.has_lost_them) && !self.unflushed.is_empty() {
            for rows in std::mem::take(&mut self.unflushed) {
                // It took them before, so they are not to blame.
                let taken = self.function.demand(Call::Write, &rows, "take records again after a crash");
                taken.map_err(|report| report.blamed(Blame::Temporary))?;
            }
            self.function.demand(Call::Flush, &Batch::default(), "flush")?;
        }
        let answer = self.function.call(call, input)?;
        match (&answer, call) {
            (Err(_), _) => self.has_lost_them = true,
            (Ok(_), Call::Flush) => self.unflushed.clear(),
            (Ok(Answer { failures, .. }), _) if failures.is_empty() => self.unflushed.push(input.clone()),
            (Ok(Answer { failures, .. }), _) => {
                let is_taken = |row: &u32| failures.binary_search_by_key(&(*row as usize), |it| it.row).is_err();
                let taken = input.take(&(0..input.rows() as u32).filter(is_taken).collect())?;
                self.unflushed.extend((taken.rows() > 0).then_some(taken));
            }
        }
        Ok(answer)
    }

    fn close(&mut self) -> Result<()> {
        self.function.close()
    }
}
