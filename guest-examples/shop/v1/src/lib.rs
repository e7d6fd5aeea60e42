//! A shop's revenue by customer, at full prices.

use weir_sdk::Record;

#[derive(Record)]
struct Sale {
    customer: String,
    cents: i64,
    prices: String,
}

/// Makes up a sale from an order's number.
#[weir_sdk::map]
fn price(order: i64) -> Sale {
    let (customer, cents) = (format!("customer-{}", order % 3), 100 * (order % 7 + 1));
    Sale { customer, cents, prices: "full".into() }
}

#[weir_sdk::reduce]
fn add(total: Sale, next: Sale) -> Sale {
    Sale { cents: total.cents + next.cents, ..next }
}

weir_sdk::export!(price, add);
