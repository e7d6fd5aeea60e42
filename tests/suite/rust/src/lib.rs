//! The functions of the SDK suite, as `tests/suite/README.md` defines them.

mod basic;
mod connectors;
#[path = "../../../guests/automaton/src/orders.rs"]
mod orders;
mod outside;
mod records;
mod stateful;

weir_sdk::export!(
    basic::echo,
    basic::echo_sparse,
    basic::negate,
    basic::parse,
    basic::is_even,
    basic::within,
    basic::words,
    basic::copies,
    basic::add,
    basic::concatenate,
    basic::last_digit,
    basic::by_remainder,
    basic::label,
    orders::obey,
    stateful::scale,
    stateful::summarise,
    stateful::to_count,
    connectors::count_up,
    connectors::collect,
    outside::fetch,
    outside::post,
    outside::ask,
    outside::contents,
);
