//! The examples as a newcomer runs them, with their default input.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::{Folder, Weir, rows};

pub fn wordcount(folder: &Folder) -> Weir {
    folder.example("run", "wordcount", "wordcount/job.yaml")
}

pub fn flights(folder: &Folder) -> Weir {
    folder.example("run", "flights", "flights/job.yaml")
}

pub fn flights_and_weather(folder: &Folder) -> Weir {
    folder.example("run", "flights", "flights/weather.yaml")
}

/// What the job of this name prints.
fn printed(folder: &Folder, name: &str) -> Vec<Value> {
    folder.example("run", name, &format!("{name}/job.yaml")).run().succeeds().records()
}

/// For each key in the `out` folder, how many results it had and the last of them.
pub fn last_results(folder: &Folder, key: &str) -> BTreeMap<String, (i64, Value)> {
    let mut results = BTreeMap::<_, (i64, Value)>::new();
    for record in folder.records("out") {
        let (count, last) = results.entry(record[key].as_str().unwrap().to_owned()).or_default();
        (*count, *last) = (*count + 1, record);
    }
    results
}

#[test]
fn the_first_job_counts_the_licence_and_does_so_again_when_repeated() {
    let folder = Folder::new();
    for _ in 0..2 {
        let printed = wordcount(&folder).run().succeeds().stdout;
        assert!(printed.contains("\"the\" has come up 100 times"), "{printed}");
        assert!(printed.lines().count() < 25, "more than a screen:\n{printed}");
        assert_eq!(last_results(&folder, "word")["license"], (35, json!({ "word": "license", "n": 35 })));
    }
}

#[test]
fn the_flights_job_leaves_out_cancelled_flights_and_unknown_delays() {
    let folder = Folder::new();
    flights(&folder).run().succeeds();
    let results = last_results(&folder, "carrier");
    assert_eq!(
        results["XA"].1,
        json!({ "carrier": "XA", "flights": 4, "arrived": 3, "late": 1, "mean_delay": 4.0, "worst_delay": 18 })
    );
    assert_eq!(
        results["XC"].1,
        json!({ "carrier": "XC", "flights": 2, "arrived": 2, "late": 1, "mean_delay": 7.0, "worst_delay": 15 })
    );
}

#[test]
fn only_hours_with_both_flights_and_weather_are_joined() {
    let folder = Folder::new();
    flights_and_weather(&folder).run().succeeds();
    let expected = [
        "EWR 2013-03-04T12:00:00Z 1 -3 10.0",
        "JFK 2013-03-04T11:00:00Z 1 3 10.0",
        "JFK 2013-03-04T18:00:00Z 1 122 1.5",
        "LGA 2013-03-04T11:00:00Z 2 25 9.0",
    ];
    assert_eq!(rows(folder.records("out"), &["origin", "hour", "flights", "worst_delay", "visib"]), expected);
}

#[test]
fn each_hour_has_its_top_items_in_order() {
    let ranks = [("09", 1, "tea", 3), ("09", 2, "cup", 2), ("10", 1, "pot", 2), ("10", 2, "cup", 1)];
    let ranks = ranks.map(|(hour, place, item, views)| {
        json!({ "hour": format!("2026-03-01T{hour}:00:00Z"), "place": place, "item": item, "views": views })
    });
    assert_eq!(printed(&Folder::new(), "top-items"), ranks);
}

#[test]
fn each_nexmark_query_gives_its_answer() {
    let at = |second: &str| format!("2026-03-01T09:00:{second}Z");
    let cases: [(u8, &[&str], String); 9] = [
        (0, &["price"], "1000,1500,2000,4000,700,9000".into()),
        (1, &["price"], "1362,1816,3632,635,8172,908".into()),
        (2, &["auction", "price"], "123 1000,123 1500,123 4000".into()),
        (3, &["name", "auction"], "user-1 123,user-3 126".into()),
        // The bids of 9000 and 4000 are outside the times of their auctions.
        (4, &["category", "price"], "10 1400,10 1500,10 1750".into()),
        (5, &["auction", "bids"], ["123 1,123 1,123 2,123 2,123 3,123 3,123 3,124 1,124 2", &",126 1".repeat(5)].concat()),
        (7, &["auction", "price"], "124 9000,126 700".into()),
        (8, &["name", "window_start"], format!("user-1 {0},user-2 {0}", at("00"))),
        (11, &["bidder", "bids", "window_end"], format!("1 1 {},2 1 {},2 2 {},3 2 {}", at("12.500"), at("35"), at("17"), at("14"))),
    ];
    for (query, fields, expected) in cases {
        let folder = Folder::new();
        // With one subtask, the auctions of a category close in the order of their times.
        let run = folder.example("run", "nexmark", &format!("nexmark/q{query}.yaml")).parallelism(1).run();
        assert_eq!(rows(run.succeeds().records(), fields).join(","), expected, "query {query}");
    }
}

#[test]
fn a_duplicate_passes_only_after_its_time_to_live() {
    let expected = [
        "2026-03-01T09:00:00Z m1 door opened",
        "2026-03-01T09:01:00Z m2 door closed",
        "2026-03-01T10:30:00Z m3 light on",
        "2026-03-01T10:40:00Z m1 door opened",
    ];
    assert_eq!(rows(printed(&Folder::new(), "deduplicate"), &["ts", "id", "text"]), expected);
}

#[test]
fn a_payment_above_its_shops_limit_soon_after_a_tiny_one_raises_an_alert() {
    let folder = Folder::new();
    assert_eq!(printed(&folder, "fraud"), [json!({ "card": "card-1", "cents": 30_000, "limit": 20_000 })]);
    let approved = ["card-1 30000", "card-1 50", "card-2 70000", "card-2 80", "card-3 90000"];
    assert_eq!(rows(folder.records("out"), &["card", "cents"]), approved);
}
