//! Queries 5, 7, 8 and 11, which fold windows.

use std::cmp::Reverse;

use weir_sdk::{Emitter, Record, Timestamp, Window};

use crate::{Bid, OnAuction};

/// How many bids an auction or a bidder has.
#[derive(Record)]
pub struct Tally {
    id: i64,
    bids: i64,
}

#[weir_sdk::map]
pub fn by_auction(bid: OnAuction) -> Tally {
    Tally { id: bid.auction, bids: 1 }
}

#[derive(Record)]
pub struct ByBidder {
    bidder: i64,
}

#[weir_sdk::map]
pub fn by_bidder(bid: ByBidder) -> Tally {
    Tally { id: bid.bidder, bids: 1 }
}

#[weir_sdk::reduce]
pub fn add_tallies(total: Tally, next: Tally) -> Tally {
    Tally { bids: total.bids + next.bids, ..total }
}

#[derive(Record)]
pub struct HotItem {
    auction: i64,
    bids: i64,
    window_end: Timestamp,
}

#[weir_sdk::window]
pub fn hottest(window: Window, tallies: Vec<Tally>, out: &mut Emitter<HotItem>) {
    let most = tallies.iter().map(|tally| tally.bids).max();
    for Tally { id, bids } in tallies.into_iter().filter(|tally| Some(tally.bids) == most) {
        out.emit(HotItem { auction: id, bids, window_end: window.end });
    }
}

/// Of equal prices the earlier bid wins, whichever comes first.
#[weir_sdk::reduce]
pub fn higher<'a>(best: Bid<'a>, next: Bid<'a>) -> Bid<'a> {
    let rank = |bid: &Bid<'_>| (bid.price, Reverse((bid.ts, bid.bidder, bid.auction)));
    if rank(&next) > rank(&best) { next } else { best }
}

#[derive(Record)]
pub struct BySeller {
    seller: i64,
}

#[weir_sdk::reduce]
pub fn either(first: BySeller, _: BySeller) -> BySeller {
    first
}
