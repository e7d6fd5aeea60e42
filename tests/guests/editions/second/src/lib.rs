//! The second edition of the module that the tests of swaps use.

#[path = "../../common.rs"]
mod common;

use weir_sdk::Record;

const EDITION: i64 = 2;

#[derive(Record)]
struct Sum {
    key: i64,
    count: i64,
    value: Option<i64>,
}

#[weir_sdk::reduce]
fn sum(total: Sum, next: Sum) -> Sum {
    Sum { count: total.count + next.count, ..total }
}

weir_sdk::export!(
    sum,
    common::shrink,
    common::tag,
    common::add,
    common::fussy,
    common::fragile,
    common::enter,
    common::chatter,
    common::sieve,
    common::mark,
    common::last_digit,
    common::place,
    common::gather,
    common::remember,
);
