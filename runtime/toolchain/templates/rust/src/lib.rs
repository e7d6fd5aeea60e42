//! The functions of a word count. `job.yaml` says how they connect.

use weir_sdk::{Emitter, Record};

#[derive(Debug, PartialEq, Record)]
struct Count<'a> {
    word: &'a str,
    n: i64,
}

#[weir_sdk::flat_map]
fn split(line: &str, out: &mut Emitter<Count<'_>>) {
    for word in line.to_lowercase().split_whitespace() {
        out.emit(Count { word, n: 1 });
    }
}

#[weir_sdk::reduce]
fn add<'a>(mut total: Count<'a>, next: Count<'a>) -> Count<'a> {
    total.n += next.n;
    total
}

weir_sdk::export!(split, add);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_counts_in_any_case() {
        let mut out = Emitter::new();
        split("Weir  weir", &mut out);
        let total = out.emitted().into_iter().reduce(add);
        assert_eq!(total, Some(Count { word: "weir", n: 2 }));
    }
}
