//! A module of the one function `obey`, which the SDK suite has too.

mod orders;

weir_sdk::export!(orders::obey);
