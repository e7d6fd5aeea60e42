//! Broadcast state, a side output, a window function and a migration.

use weir_sdk::{BroadcastState, Context, Emitter, NoKey, Outputs, Record, State, Timestamp, Window};

use crate::records::{Count, Note};

#[derive(State)]
pub struct Scales {
    factors: BroadcastState<String, i64>,
}

#[derive(Outputs)]
pub struct Sides {
    unknown: Emitter<&'static str>,
}

#[weir_sdk::process(on_right = learn)]
pub fn scale(count: Count<'_>, scales: &mut Scales, cx: &mut Context<Count<'_>, NoKey, Sides>) {
    match scales.factors.get(count.word) {
        Some(factor) => cx.emit(Count { n: count.n * factor, ..count }),
        None => cx.side.unknown.emit(count.word),
    }
}

fn learn(factor: Count<'_>, scales: &mut Scales, _: &mut Context<Count<'_>, NoKey, Sides>) {
    scales.factors.insert(factor.word, factor.n);
}

#[derive(Record)]
pub struct Summary<'a> {
    word: &'a str,
    start: Timestamp,
    end: Timestamp,
    counts: Vec<i64>,
}

#[weir_sdk::window]
pub fn summarise(window: Window<&str>, records: Vec<Count<'_>>, out: &mut Emitter<Summary<'_>>) {
    let counts = records.iter().map(|count| count.n).collect();
    out.emit(Summary { word: window.key, start: window.start, end: window.end, counts });
}

#[weir_sdk::migrate]
pub fn to_count(note: Note<'_>) -> Count<'_> {
    Count { word: note.word, n: note.text.len() as i64 }
}
