//! Queries 3 and 4, which match two streams by state. Either side of a pair may come first.

use weir_sdk::{Context, ListState, Record, State, Timer, Timestamp, ValueState};

#[derive(Record)]
pub struct Home<'a> {
    state: &'a str,
}

#[weir_sdk::filter]
pub fn is_local(person: Home<'_>) -> bool {
    matches!(person.state, "OR" | "ID" | "CA")
}

#[derive(Record)]
pub struct Listing {
    id: i64,
    category: i64,
}

#[weir_sdk::filter]
pub fn is_in_category(auction: Listing) -> bool {
    auction.category == 10
}

#[derive(Record)]
pub struct Person {
    name: String,
    city: String,
    state: String,
}

#[derive(State)]
pub struct Seller {
    person: ValueState<Person>,
    /// The auctions that came before their seller.
    waiting: ListState<i64>,
}

#[derive(Record)]
pub struct Suggestion<'a> {
    name: &'a str,
    city: &'a str,
    state: &'a str,
    auction: i64,
}

impl Person {
    fn selling(&self, auction: i64) -> Suggestion<'_> {
        Suggestion { name: &self.name, city: &self.city, state: &self.state, auction }
    }
}

#[weir_sdk::process(on_right = meet)]
pub fn suggest(auction: Listing, seller: &mut Seller, cx: &mut Context<Suggestion<'_>>) {
    match seller.person.get() {
        Some(person) => cx.emit(person.selling(auction.id)),
        None => seller.waiting.push(auction.id),
    }
}

fn meet(person: Person, seller: &mut Seller, cx: &mut Context<Suggestion<'_>>) {
    seller.waiting.take().into_iter().for_each(|auction| cx.emit(person.selling(auction)));
    seller.person.set(person);
}

#[derive(Record)]
pub struct Auction {
    category: i64,
    ts: i64,
    expires: i64,
}

#[derive(Record)]
pub struct Offer {
    price: i64,
    ts: i64,
}

impl Auction {
    fn takes(&self, offer: &Offer) -> bool {
        (self.ts..=self.expires).contains(&offer.ts)
    }
}

#[derive(State)]
pub struct Bidding {
    auction: ValueState<Auction>,
    best: ValueState<i64>,
    /// The bids that came while there was no auction.
    early: ListState<Offer>,
}

#[derive(Record)]
pub struct Sales {
    category: i64,
    total: i64,
    auctions: i64,
}

#[weir_sdk::process(on_right = open, on_timer = close)]
pub fn settle(offer: Offer, bidding: &mut Bidding, cx: &mut Context<Sales>) {
    match bidding.auction.get().map(|auction| auction.takes(&offer)) {
        Some(true) if bidding.best.get() < Some(&offer.price) => _ = bidding.best.set(offer.price),
        Some(_) => {}
        None => {
            // The bids of one second share a timer.
            cx.set_timer(Timer::Event(Timestamp(offer.ts / 1000 * 1000 + 999)));
            bidding.early.push(offer);
        }
    }
}

fn open(auction: Auction, bidding: &mut Bidding, cx: &mut Context<Sales>) {
    let offers = bidding.early.take().into_iter().filter(|offer| auction.takes(offer));
    if let Some(best) = offers.map(|offer| offer.price).max() {
        bidding.best.set(best);
    }
    cx.set_timer(Timer::Event(Timestamp(auction.expires)));
    bidding.auction.set(auction);
}

fn close(timer: Timer, bidding: &mut Bidding, cx: &mut Context<Sales>) {
    let Timestamp(now) = timer.time();
    match bidding.auction.get().map(|auction| (auction.category, auction.expires)) {
        Some((category, expires)) if expires <= now => {
            bidding.auction.take();
            bidding.best.take().into_iter().for_each(|total| cx.emit(Sales { category, total, auctions: 1 }));
        }
        Some(_) => {}
        // An auction that is yet to come starts after the watermark, and so takes no bid from before it.
        None => bidding.early.take().into_iter().filter(|it| it.ts > now).for_each(|it| bidding.early.push(it)),
    }
}

#[weir_sdk::reduce]
pub fn add_sales(sales: Sales, next: Sales) -> Sales {
    Sales { total: sales.total + next.total, auctions: sales.auctions + next.auctions, ..sales }
}

#[derive(Record)]
pub struct Average {
    category: i64,
    price: i64,
}

#[weir_sdk::map]
pub fn average(sales: Sales) -> Average {
    Average { category: sales.category, price: sales.total / sales.auctions }
}
