//! The batches that are gathered for a topic's partitions until they are sent together.

use std::collections::{BTreeMap, VecDeque};

use super::producer::{Message, RecordBatch};

/// The most bytes, unless one message has more.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub batch: usize,
    /// For all the batches that go to one broker.
    pub request: usize,
}

pub(super) struct Load {
    limits: Limits,
    /// For each partition, its batch and the index of its request.
    batches: Vec<(RecordBatch, usize)>,
    request_sizes: Vec<usize>,
    /// The partitions that have a leader. The first takes the messages that may go anywhere.
    led: VecDeque<usize>,
}

impl Load {
    pub fn new(leaders: &[Option<String>], limits: Limits) -> Self {
        let requests = BTreeMap::from_iter(leaders.iter().zip(0..));
        let batches = leaders.iter().map(|leader| (RecordBatch::default(), requests[leader])).collect();
        let mut led = Vec::from_iter((0..leaders.len()).filter(|&partition| leaders[partition].is_some()));
        fastrand::shuffle(&mut led);
        Self { limits, batches, request_sizes: vec![0; leaders.len()], led: led.into() }
    }

    /// Adds a message to its partition or to any, if there is room. There is in an empty load.
    pub fn add(&mut self, partition: Option<usize>, message: &Message<'_>) -> bool {
        if let Some(partition) = partition.or(self.led.is_empty().then_some(0)) {
            return self.add_to(partition, message);
        }
        for _ in 0..self.led.len() {
            if self.add_to(self.led[0], message) {
                return true;
            }
            self.led.rotate_left(1);
        }
        false
    }

    fn add_to(&mut self, partition: usize, message: &Message<'_>) -> bool {
        let (batch, request) = &mut self.batches[partition];
        let (growth, request_size) = (batch.most_growth(message), &mut self.request_sizes[*request]);
        let fits = |size: usize, limit: usize| size == 0 || size + growth <= limit;
        let (before, has_room) = (batch.size(), fits(*request_size, self.limits.request));
        let has_room = has_room && fits(before, self.limits.batch);
        if has_room {
            batch.push(message);
            *request_size += batch.size() - before;
        }
        has_room
    }

    /// Leaves it empty.
    pub fn take(&mut self) -> Vec<RecordBatch> {
        self.request_sizes.fill(0);
        fastrand::shuffle(self.led.make_contiguous());
        self.batches.iter_mut().map(|(batch, _)| std::mem::take(batch)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kafka::producer::Headers;

    #[test]
    fn messages_with_no_partition_fill_each_leaders_request_and_one_that_is_too_large_goes_alone() {
        let leaders = [Some("a"), None, Some("b"), Some("a"), Some("a")].map(|leader| leader.map(String::from));
        let (mut load, headers) = (Load::new(&leaders, Limits { batch: 1000, request: 2500 }), Headers::default());
        let message = |value| Message { key: None, value: Some(value), headers: &headers, time: 0 };
        while load.add(None, &message(&[0; 10])) {}
        let sizes = Vec::from_iter(load.take().iter().map(RecordBatch::size));
        assert!(sizes.iter().all(|&size| size <= 1000) && sizes[1] == 0 && sizes[2] > 900, "{sizes:?}");
        assert!((2400..=2500).contains(&(sizes[0] + sizes[3] + sizes[4])), "{sizes:?}");

        assert!(load.add(Some(0), &message(&[0; 3000])));
        assert_eq!([0, 3, 2].map(|partition| load.add(Some(partition), &message(&[]))), [false, false, true]);
    }
}
