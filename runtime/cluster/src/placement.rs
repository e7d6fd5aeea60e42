//! Cuts a job's subtasks into processes. Timely gives each process as many threads, so only the last may use fewer.

/// Which worker runs each process, and how many threads each has.
#[derive(Debug, PartialEq, Eq)]
pub struct Layout {
    /// Indices of `slots`.
    pub workers: Vec<usize>,
    pub threads: usize,
}

/// The fewest processes for so many subtasks, on workers that have so many `slots` for them. `None` if they are too few.
pub fn lay_out(subtasks: usize, slots: &[usize]) -> Option<Layout> {
    (1..=subtasks).rev().find_map(|threads| {
        let mut left = slots.to_vec();
        let sizes = (0..subtasks).step_by(threads).map(|first| threads.min(subtasks - first));
        let place = |size: usize| left.iter().position(|&left| left >= size).inspect(|&worker| left[worker] -= size);
        Some(Layout { workers: sizes.map(place).collect::<Option<_>>()?, threads })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn processes_are_as_few_as_equal_sizes_allow() {
        let found = |subtasks, slots: &[usize]| lay_out(subtasks, slots).map(|it| (it.workers, it.threads));
        assert_eq!(found(3, &[8, 2]), Some((vec![0], 3)));
        assert_eq!(found(20, &[8, 8, 4]), Some((vec![0, 1, 2], 8)));
        assert_eq!(found(16, &[8, 4, 4]), Some((vec![0, 0, 1, 2], 4)));
        assert_eq!(found(5, &[2, 2]), None);
    }

    #[test]
    fn every_subtask_gets_a_slot_whenever_there_are_enough() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let slots = Vec::from_iter((0..random.usize(1..6)).map(|_| random.usize(1..12)));
            let subtasks = random.usize(1..=slots.iter().sum());
            let (Layout { workers, threads }, mut used) = (lay_out(subtasks, &slots).unwrap(), vec![0; slots.len()]);
            (0..subtasks).for_each(|subtask| used[workers[subtask / threads]] += 1);
            assert!(used.iter().zip(&slots).all(|(used, slots)| used <= slots), "{subtasks} on {slots:?}");
        }
    }
}
