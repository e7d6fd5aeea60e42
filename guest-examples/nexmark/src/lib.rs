//! The functions of the Nexmark queries. Times are milliseconds since 1970, and prices are cents.

mod joins;
mod windows;

use weir_sdk::Record;

#[derive(Record)]
struct Bid<'a> {
    auction: i64,
    bidder: i64,
    price: i64,
    ts: i64,
    extra: &'a str,
}

#[weir_sdk::map]
fn pass(bid: Bid<'_>) -> Bid<'_> {
    bid
}

#[weir_sdk::map]
fn to_euros(bid: Bid<'_>) -> Bid<'_> {
    Bid { price: bid.price * 908 / 1000, ..bid }
}

#[derive(Record)]
struct OnAuction {
    auction: i64,
}

#[weir_sdk::filter]
fn is_watched(bid: OnAuction) -> bool {
    bid.auction % 123 == 0
}

weir_sdk::export!(
    pass,
    to_euros,
    is_watched,
    joins::is_local,
    joins::is_in_category,
    joins::suggest,
    joins::settle,
    joins::add_sales,
    joins::average,
    windows::by_auction,
    windows::by_bidder,
    windows::add_tallies,
    windows::hottest,
    windows::higher,
    windows::either
);
