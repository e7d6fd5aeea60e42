//! `on-renoir WORKLOAD FOLDER`: `wordcount` or `keyed` as native code, with a thread for each file of the input.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use renoir::prelude::*;
use serde::Deserialize;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const BATCH: usize = 4096;

#[derive(Deserialize)]
struct Bid {
    user: String,
    price: i64,
}

fn words(line: String) -> Vec<(String, i64)> {
    line.split_ascii_whitespace().map(|word| (word.to_owned(), 1)).collect()
}

fn euros(line: String) -> (String, i64) {
    let Bid { user, price } = serde_json::from_str(&line).expect("a line is a bid");
    (user, price * 908 / 1000)
}

/// Keeps a rolling sum for each key, and gives how many sums there were.
fn run<Pairs>(files: Vec<PathBuf>, pairs: fn(String) -> Pairs) -> Option<usize>
where
    Pairs: IntoIterator<Item = (String, i64), IntoIter: Send + 'static> + 'static,
{
    let context = StreamContext::new(RuntimeConfig::local(files.len() as u64).expect("the input has files"));
    let lines = move |own: u64, _| {
        let file = File::open(&files[own as usize]).expect("the input can be read");
        BufReader::with_capacity(1 << 20, file).lines().map(|line| line.expect("the input is text"))
    };
    // Each key gets its own copy.
    let mut total = 0;
    let sums = context
        .stream_par_iter(lines)
        .batch_mode(BatchMode::fixed(BATCH))
        .flat_map(pairs)
        .group_by(|(key, _)| key.clone())
        .rich_map(move |(_, (_, amount))| {
            total += amount;
            std::hint::black_box(total)
        })
        .drop_key()
        .collect_count();
    context.execute_blocking();
    sums.get()
}

fn main() {
    let [_, workload, folder] = Vec::from_iter(std::env::args()).try_into().expect("a workload and a folder are given");
    let files = fs::read_dir(folder).expect("the folder exists").map(|file| file.expect("it is listed").path());
    let records = match &workload[..] {
        "wordcount" => run(files.collect(), words),
        "keyed" => run(files.collect(), |line| [euros(line)]),
        other => panic!("there is no workload `{other}`"),
    };
    println!("{}", records.expect("the job has ended"));
}
