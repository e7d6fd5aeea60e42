//! Sorting by a small number, without comparing.

/// The indices of items, by bucket, and within one in their own order.
pub struct Buckets {
    indices: Vec<u32>,
    ends: Vec<u32>,
}

impl Buckets {
    /// `buckets` has each item's, which is below `count`.
    pub fn new(buckets: impl Iterator<Item = usize> + Clone, count: usize) -> Self {
        let (mut ends, mut total) = (vec![0; count], 0);
        buckets.clone().for_each(|bucket| ends[bucket] += 1);
        ends.iter_mut().for_each(|end| (*end, total) = (total, total + *end));
        let mut indices = vec![0; total as usize];
        for (index, bucket) in buckets.enumerate() {
            indices[ends[bucket] as usize] = index as u32;
            ends[bucket] += 1;
        }
        Self { indices, ends }
    }

    /// Each bucket's indices.
    pub fn iter(&self) -> impl Iterator<Item = &[u32]> {
        self.ends
            .iter()
            .scan(0, |start, &end| Some(&self.indices[std::mem::replace(start, end as usize)..end as usize]))
    }

    /// All indices, bucket after bucket.
    pub fn indices(&self) -> impl Iterator<Item = usize> {
        self.indices.iter().map(|&index| index as usize)
    }
}
