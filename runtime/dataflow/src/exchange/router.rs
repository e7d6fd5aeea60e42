//! The partitioners: which receiver gets each record.

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::ScalarBuffer;
use weir_plan::{Edge, Plan, Route};
use weir_record::column::{self, Comparing};
use weir_record::{Batch, Keys, Result, group_owner};

/// The senders that have a channel to `receiver` on an edge.
pub fn senders_to(plan: &Plan, edge: &Edge, receiver: usize) -> impl Iterator<Item = usize> {
    let (senders, receivers) = (plan.nodes[edge.from].parallelism, plan.nodes[edge.to].parallelism);
    (0..senders).filter(move |&sender| edge.route.reach(sender, senders, receivers).contains(&receiver))
}

/// One sender's partitioner. It numbers the receivers within its [`Route::reach`] from 0.
pub struct Router {
    route: Route,
    channels: usize,
    needed: Vec<bool>,
    /// The channel whose turn is next.
    turn: usize,
    /// A range partitioner's bounds.
    pub bounds: Option<ArrayRef>,
    keys: Keys,
    picks: Vec<u32>,
}

impl Router {
    pub fn new(route: &Route, sender: usize, channels: usize, needed: &[bool]) -> Self {
        let (route, needed, turn) = (route.clone(), needed.to_vec(), sender % channels);
        Self { route, channels, needed, turn, bounds: None, keys: Keys::default(), picks: Vec::new() }
    }

    /// Goes on with records of another schema, whose route is of the same kind.
    pub fn replan(&mut self, edge: &Edge) {
        (self.route, self.needed) = (edge.route.clone(), edge.needed.clone());
    }

    /// A batch for each channel, which may be empty. Order is kept, and every part has the watermarks.
    pub fn split(&mut self, batch: Batch) -> Result<Vec<Batch>> {
        if self.channels == 1 || batch.rows() == 0 || self.route == Route::Broadcast {
            return Ok(vec![batch.keep_only(&self.needed); self.channels]);
        }
        self.pick(&batch)?;
        let batch = batch.keep_only(&self.needed);
        let part = |rows: ScalarBuffer<u32>| match rows.len() {
            0 => Ok(batch.descend(&rows)),
            all if all == batch.rows() => Ok(batch.clone()),
            _ => batch.take(&rows),
        };
        rows_by_pick(&self.picks, self.channels).into_iter().map(part).collect()
    }

    fn pick(&mut self, batch: &Batch) -> Result<()> {
        let (rows, channels, picks) = (batch.rows(), self.channels as u32, &mut self.picks);
        picks.clear();
        match (&self.route, &self.bounds) {
            (Route::Rebalance | Route::Rescale, _) => {
                picks.extend((0..channels).cycle().skip(self.turn).take(rows));
                self.turn = (self.turn + rows) % self.channels;
            }
            (Route::Shuffle, _) => {
                let mut random = fastrand::Rng::new();
                picks.extend((0..rows).map(|_| random.u32(..channels)));
            }
            (Route::Hash(key), _) => {
                self.keys.fill(&batch.fields(key)?, rows);
                picks.extend(self.keys.groups().map(|group| group_owner(group, channels)));
            }
            (Route::Range { field, .. }, Some(bounds)) => {
                let values = batch.field(field)?;
                column::compare(&values, bounds, Search { values: &values, bounds: bounds.len(), picks });
            }
            (Route::Column(at), _) => {
                picks.extend(batch.columns()[*at].as_primitive::<Int32Type>().values().iter().map(|&pick| pick as u32));
            }
            _ => picks.resize(rows, 0),
        }
        Ok(())
    }
}

/// For each channel, the rows that picked it, ascending.
fn rows_by_pick(picks: &[u32], channels: usize) -> Vec<ScalarBuffer<u32>> {
    // With few channels, a pass for each that never branches beats counting, whose steps wait for each other.
    if channels <= 4 {
        let rows_of = |channel: u32| {
            let (mut rows, mut count) = (vec![0; picks.len()], 0);
            for (row, &pick) in picks.iter().enumerate() {
                rows[count] = row as u32;
                count += usize::from(pick == channel);
            }
            ScalarBuffer::from(rows).slice(0, count)
        };
        return (0..channels as u32).map(rows_of).collect();
    }
    let mut counts = vec![0; channels];
    picks.iter().for_each(|&pick| counts[pick as usize] += 1);
    let mut rows: Vec<Vec<u32>> = counts.into_iter().map(Vec::with_capacity).collect();
    picks.iter().enumerate().for_each(|(row, &pick)| rows[pick as usize].push(row as u32));
    rows.into_iter().map(Into::into).collect()
}

/// Picks, for each value, the first range whose bound is not below it.
struct Search<'a> {
    values: &'a dyn Array,
    bounds: usize,
    picks: &'a mut Vec<u32>,
}

impl Comparing for Search<'_> {
    type Output = ();

    fn run(self, order: impl Fn(usize, usize) -> std::cmp::Ordering) {
        let bounds = Vec::from_iter(0..self.bounds);
        let pick = |row| bounds.partition_point(|&bound| self.values.is_valid(row) && order(row, bound).is_gt()) as u32;
        self.picks.extend((0..self.values.len()).map(pick));
    }
}

#[cfg(test)]
mod tests {
    use weir_record::{FieldPath, Mark, Schema, Type, Value};

    use super::*;

    fn numbers(values: impl IntoIterator<Item = Value>) -> Batch {
        Batch::from_rows(
            &Schema::of([("n", Type::Int64)]),
            &Vec::from_iter(values.into_iter().map(|value| vec![value])),
        )
    }

    #[test]
    fn rescale_reaches_every_receiver_from_as_few_senders_as_it_can() {
        for (senders, receivers) in (1..9).flat_map(|senders| (1..9).map(move |receivers| (senders, receivers))) {
            let mut reached = Vec::from_iter((0..senders).flat_map(|at| Route::Rescale.reach(at, senders, receivers)));
            assert_eq!(reached.len(), senders.max(receivers));
            reached.dedup();
            assert_eq!(reached, Vec::from_iter(0..receivers));
        }
    }

    #[test]
    fn rebalance_deals_record_by_record_across_batches() {
        for channels in [3, 7] {
            let (mut router, mut dealt) =
                (Router::new(&Route::Rebalance, 0, channels, &[true]), vec![vec![]; channels]);
            for range in [0..4, 4..5, 5..30] {
                let parts = router.split(numbers(range.map(Value::Int))).unwrap();
                dealt.iter_mut().zip(parts).for_each(|(dealt, part)| dealt.extend(part.to_rows()));
            }
            assert_eq!(dealt[1], numbers((1..30).step_by(channels).map(Value::Int)).to_rows());
        }
    }

    #[test]
    fn a_range_includes_its_bound_and_every_part_gets_the_watermark() {
        let mut router = Router::new(&Route::Range { field: FieldPath::top(0), bounds: None }, 0, 3, &[true]);
        router.bounds = Some(numbers([(-5).into(), 20.into()]).columns()[0].clone());
        let mut batch = numbers([20.into(), Value::Null, (-5).into(), (-4).into()]);
        batch.marks.push(2, 99);
        let parts = router.split(batch).unwrap();
        assert_eq!(parts[0].to_rows(), [[Value::Null], [(-5).into()]]);
        assert_eq!(parts[1].to_rows(), [[20.into()], [(-4).into()]]);
        assert_eq!(parts[1].marks.as_slice(), [Mark { rows: 1, watermark: 99 }]);
        assert_eq!(parts[2].marks.as_slice(), [Mark { rows: 0, watermark: 99 }]);
    }
}
