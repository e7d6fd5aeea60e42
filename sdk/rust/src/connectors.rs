//! Sources and sinks that are functions.

#![allow(missing_docs)]

use crate::drive::{Request, Returned};
use crate::emitter::Output;
use crate::value::{Read, Value, Writer, batch_reader, into_batch, shape};
use crate::{Emitter, NoConfig};

/// Calls the function only once, since a second call might block while the first one's records wait.
pub fn source<'a, P: Read<'a>, O: Value, R: Returned<Ok = Option<P>>>(
    request: Request<'a, '_>,
    function: impl FnOnce(Option<P>, &mut Emitter<O>) -> R,
) {
    let Some((call, outcome)) = request.run_or_describe::<P, O>(|own| own.position = shape::<P>()) else { return };
    let last = (call.input.rows > 0).then(|| P::read(&batch_reader::<P>(&call.input), 0));
    let mut out = Emitter::new();
    match function(last, &mut out).into_result() {
        Ok(next) => {
            let mut writer = P::Writer::with_capacity(1);
            next.iter().for_each(|position| position.write(&mut writer));
            outcome.position = into_batch::<P>(writer, next.is_some().into());
            outcome.records = out.finish().0;
        }
        Err(error) => outcome.failures.push((0, error)),
    }
}

pub fn sink<'a, I: Read<'a>, R: Returned<Ok = ()>>(request: Request<'a, '_>, mut function: impl FnMut(I) -> R) {
    let Some((call, outcome)) = request.run_or_describe::<I, NoConfig>(|_| {}) else { return };
    let reader = batch_reader::<I>(&call.input);
    for row in 0..call.input.rows {
        if let Err(error) = function(I::read(&reader, row)).into_result() {
            outcome.failures.push((row, error));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::drive::tests::{batch, values};
    use crate::wire::{Call, Outcome};

    fn read(position: &[&str]) -> Outcome {
        let (call, mut outcome) = (Call { input: batch(position), ..Call::default() }, Outcome::default());
        source(Request::Run(&call, &mut outcome), |page: Option<&str>, out: &mut Emitter<i64>| {
            out.emit(page.map_or(1, |_| 2));
            match page {
                None => Ok(Some("last")),
                Some("last") => Ok(None),
                Some(_) => Err("no such page"),
            }
        });
        outcome
    }

    #[test]
    fn a_source_starts_without_a_position_and_may_end_with_records() {
        let (first, last) = (read(&[]), read(&["last"]));
        assert_eq!((values::<i64>(&first.records), values::<&str>(&first.position)), (vec![1], vec!["last"]));
        assert_eq!((values::<i64>(&last.records), last.position.rows), (vec![2], 0));
    }

    #[test]
    fn a_source_that_fails_gives_no_records() {
        let failed = read(&["other"]);
        assert_eq!((failed.records.rows, failed.failures), (0, vec![(0, "no such page".into())]));
    }

    #[test]
    fn a_sink_goes_on_past_a_failure() {
        let (call, mut outcome) = (Call { input: batch(&["1", "x", "3"]), ..Call::default() }, Outcome::default());
        let mut taken = Vec::<i64>::new();
        sink(Request::Run(&call, &mut outcome), |text: &str| text.parse().map(|number| taken.push(number)));
        assert_eq!((taken, outcome.failures.len(), outcome.failures[0].0), (vec![1, 3], 1, 1));
    }
}
