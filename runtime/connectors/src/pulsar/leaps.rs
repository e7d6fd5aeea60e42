//! Tells entries that a broker has passed over from those that it never had.
//!
//! Entries are missing from what a consumer gets wherever a ledger ends or has markers. But a TTL also moves a consumer on,
//! past entries that are still stored, and only a new consumer gets those. So a leap counts once two have made it.

use std::collections::BTreeSet;

use super::place::Id;

/// Each from an entry to a later one.
#[derive(Default)]
pub(super) struct Leaps(BTreeSet<(Id, Id)>);

impl Leaps {
    /// Whether this one has been made before; from now on it has. `done` is where a new consumer would begin.
    pub fn is_known(&mut self, from: Id, to: Id, done: Id) -> bool {
        self.0.retain(|&(_, to)| to >= done);
        !self.0.insert((from, to))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leap_is_known_the_second_time_and_for_as_long_as_a_new_consumer_would_meet_it() {
        let (id, mut leaps) = (|entry| Id { ledger: 1, entry }, Leaps::default());
        assert!(!leaps.is_known(id(2), id(5), id(0)));
        assert!(!leaps.is_known(id(6), id(9), id(0)));
        assert!(leaps.is_known(id(2), id(5), id(0)));
        assert!(leaps.is_known(id(6), id(9), id(6)));
        assert_eq!(leaps.0.len(), 1);
    }
}
