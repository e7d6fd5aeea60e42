//! Each job of `guest-examples/tutorial` gives the result that the same program gives on Flink.

use std::collections::HashMap;
use std::io::Write;

use serde_json::{Value, json};

use crate::support::{Finished, Folder, Weir, json, repo, rows};

fn call(folder: &Folder, verb: &str, job: &str) -> Weir {
    folder.example(verb, "tutorial/functions", &format!("tutorial/{job}"))
}

#[track_caller]
fn run(job: &str) -> Finished {
    call(&Folder::new(), "run", job).run().succeeds()
}

/// Runs a job that writes files. It does so twice, since the second run must replace the first one's output.
#[track_caller]
fn run_to_files(job: &str) -> Folder {
    let folder = Folder::new();
    for _ in 0..2 {
        call(&folder, "run", job).run().succeeds();
    }
    folder
}

fn numbers(values: &[Value]) -> Vec<i64> {
    values.iter().map(|value| value.as_i64().unwrap()).collect()
}

fn numbers_by_subtask(folder: &Folder, sink: &str, subtasks: usize) -> Vec<Vec<i64>> {
    folder.records_by_subtask(sink, subtasks).iter().map(|values| numbers(values)).collect()
}

#[track_caller]
fn partitioned(job: &str, subtasks: usize) -> Vec<Vec<i64>> {
    numbers_by_subtask(&run_to_files(job), "out", subtasks)
}

fn sorted(mut numbers: Vec<i64>) -> Vec<i64> {
    numbers.sort();
    numbers
}

fn ten_thousand() -> Vec<i64> {
    (1..=10_000).collect()
}

/// The records printed after `PREFIX> ` or `PREFIX:SUBTASK> `.
fn prefixed(run: &Finished, prefix: &str) -> Vec<Value> {
    let lines = run.stdout.lines().map(|line| line.split_once("> ").unwrap());
    lines.filter(|(label, _)| label.split(':').next() == Some(prefix)).map(|(_, record)| json(record)).collect()
}

/// Only the order within a key is fixed.
fn by_key(mut visits: Vec<Value>) -> Vec<Value> {
    visits.sort_by_key(|visit| visit["key"].to_string());
    visits
}

fn visits(rows: [(&str, &str, i64); 5]) -> [Value; 5] {
    rows.map(|(key, url, value)| json!({ "key": key, "url": url, "value": value }))
}

/// Types each line into the job's socket, and waits for its result before typing the next.
fn typed(job: &str, lines: &[&str]) -> Vec<Value> {
    let folder = Folder::new();
    let (mut job, mut peer) = call(&folder, "run", job).connected();
    let answer = |line: &&str| {
        writeln!(peer, "{line}").unwrap();
        job.next_record()
    };
    let results = lines.iter().map(answer).collect();
    drop(peer);
    assert_eq!(job.finish().succeeds().stdout, "");
    results
}

/// For each subtask, the senders that reached it. All 10,000 numbers must have arrived.
fn senders_by_subtask(job: &str, subtasks: usize) -> Vec<Vec<i64>> {
    let received = run_to_files(job).records_by_subtask("out", subtasks);
    let field = |records: &[Value], name| sorted(records.iter().map(|record| record[name].as_i64().unwrap()).collect());
    assert_eq!(field(&received.concat(), "value"), ten_thousand());
    let mut senders: Vec<_> = received.iter().map(|records| field(records, "sender")).collect();
    senders.iter_mut().for_each(Vec::dedup);
    senders
}

#[test]
fn map_squares_each_number() {
    assert_eq!(run("map/job.yaml").values(), [1, 4, 9, 16, 25]);
}

#[test]
fn a_map_takes_its_suffix_from_config() {
    assert_eq!(run("map-with-config/job.yaml").values(), ["aaa_pj", "bb_pj", "aaa_pj"]);
}

#[test]
fn a_filter_with_config_passes_whole_records() {
    assert_eq!(run("filter-with-config/job.yaml").records(), [json!({ "id": 1, "text": "aaa|bb" })]);
}

#[test]
fn flat_map_gives_the_words_that_hold_an_o() {
    assert_eq!(run("flat-map/job.yaml").values(), ["you", "for", "following"]);
}

#[test]
fn flat_map_then_filter_gives_the_long_words() {
    assert_eq!(run("flat-map-and-filter/job.yaml").values(), ["following", "chestnuts"]);
}

#[test]
fn flat_map_gives_a_json_arrays_items_in_order() {
    let items = [(1, "tea", 2), (1, "cup", 1), (3, "pot", 1), (3, "spoon", 6)]
        .map(|(order, product, quantity)| json!({ "order": order, "product": product, "quantity": quantity }));
    assert_eq!(run("flat-map-json/job.yaml").records(), items);
}

#[test]
fn sum_keeps_the_other_fields_of_a_keys_first_record() {
    let totals = [("a", "id=1", 1), ("a", "id=1", 3), ("a", "id=1", 6), ("b", "home=1", 1), ("b", "home=1", 3)];
    assert_eq!(by_key(run("sum/job.yaml").records()), visits(totals));
}

#[test]
fn max_changes_one_field_and_max_by_the_whole_record() {
    let run = run("max-and-max-by/job.yaml");
    let max = [("a", "id=1", 1), ("a", "id=1", 2), ("a", "id=1", 3), ("b", "home=1", 1), ("b", "home=1", 2)];
    let max_by = [("a", "id=1", 1), ("a", "id=2", 2), ("a", "id=3", 3), ("b", "home=1", 1), ("b", "home=2", 2)];
    assert_eq!(by_key(prefixed(&run, "max")), visits(max));
    assert_eq!(by_key(prefixed(&run, "max_by")), visits(max_by));
}

#[test]
fn two_reducers_give_the_leader_after_each_visit() {
    let visits = std::fs::read_to_string(repo("guest-examples/tutorial/most-frequent/visits.csv")).unwrap();
    let (mut counts, mut leader, mut leaders) = (HashMap::new(), (String::new(), 0), Vec::new());
    for pair in visits.lines().skip(1).map(|visit| visit.replace(',', "_")) {
        let count = *counts.entry(pair.clone()).and_modify(|count| *count += 1).or_insert(1);
        if count > leader.1 {
            leader = (pair, count);
        }
        leaders.push(json!({ "f0": leader.0, "f1": leader.1 }));
    }
    assert_eq!(leaders.len(), 100);
    assert_eq!(run("most-frequent/job.yaml").records(), leaders);
}

#[test]
fn socket_lines_are_summed_by_two_fields() {
    let results = typed("socket-sum/job.yaml", &["上海市,徐汇区,500", "上海市,徐汇区,2500", "上海市,浦东新区,7"]);
    let totals = [("徐汇区", 500), ("徐汇区", 3000), ("浦东新区", 7)];
    assert_eq!(results, totals.map(|(city, money)| json!({ "province": "上海市", "city": city, "money": money })));
}

#[test]
fn socket_lines_are_counted_by_a_key_selector_as_they_are_typed() {
    let results = typed("socket-key-selector/job.yaml", &["hello", "other", "hello", "hello"]);
    let counts = [("hello", 1), ("other", 1), ("hello", 2), ("hello", 3)];
    assert_eq!(results, counts.map(|(line, count)| json!({ "f0": line, "f1": count })));
}

#[test]
fn rebalance_deals_record_by_record() {
    assert_eq!(partitioned("rebalance/job.yaml", 3), [[1, 4, 7, 10, 13], [2, 5, 8, 15, 12], [3, 6, 9, 14, 11]]);
}

#[test]
fn range_gives_ordered_ranges_of_about_equal_size() {
    let ranges = partitioned("range/job.yaml", 3);
    assert_eq!(sorted(ranges.concat()), sorted((1..=9).chain(1..=6).collect()));
    assert!(ranges.iter().all(|range| range.len().abs_diff(5) <= 2), "{ranges:?}");
    assert!(ranges.windows(2).all(|pair| pair[0].iter().max() < pair[1].iter().min()), "{ranges:?}");
}

#[test]
fn hash_puts_equal_values_in_one_subtask() {
    let subtasks = partitioned("hash/job.yaml", 3);
    assert_eq!(sorted(subtasks.concat()), sorted((1..=9).chain(1..=6).collect()));
    assert!((1..=9).all(|value| subtasks.iter().filter(|held| held.contains(&value)).count() == 1), "{subtasks:?}");
    assert!(subtasks.iter().all(|held| held.len() < 15), "{subtasks:?}");
}

#[test]
fn a_custom_partitioner_picks_each_records_subtask() {
    assert_eq!(partitioned("custom/job.yaml", 3), [[1, 2, 3, 4, 5], [60, 70, 80, 90, 10], [200, 300, 400, 500, 600]]);
}

#[test]
fn a_custom_partitioner_takes_its_key_from_a_selector() {
    assert_eq!(partitioned("custom-key-selector/job.yaml", 2), [[2, 4, 6, 8], [1, 3, 5, 7]]);
}

#[test]
fn shuffle_spreads_broadcast_copies_and_global_gathers() {
    let folder = run_to_files("shuffle-broadcast-global/job.yaml");
    let shuffled = numbers_by_subtask(&folder, "out/shuffle", 4);
    assert_eq!(sorted(shuffled.concat()), ten_thousand());
    // Seven standard deviations.
    assert!(shuffled.iter().all(|held| held.len().abs_diff(2500) < 300));
    assert_eq!(numbers_by_subtask(&folder, "out/broadcast", 4), vec![ten_thousand(); 4]);
    assert_eq!(numbers_by_subtask(&folder, "out/global", 4), [ten_thousand(), vec![], vec![], vec![]]);
}

#[test]
fn rescale_keeps_each_sender_to_its_own_receivers() {
    assert_eq!(senders_by_subtask("rescale/job.yaml", 4), [[0], [0], [1], [1]]);
    assert_eq!(senders_by_subtask("rescale/four-to-two.yaml", 2), [[0, 1], [2, 3]]);
}

#[test]
fn forward_keeps_records_in_the_subtask_of_the_same_number() {
    assert_eq!(senders_by_subtask("forward/job.yaml", 3), [[0], [1], [2]]);
}

#[test]
fn forward_between_unequal_steps_is_refused_before_the_job_starts() {
    let folder = Folder::new();
    call(&folder, "run", "forward/unequal.yaml").run().exits(2, &["`forward`", "unequal.yaml:", "help:"]);
    assert!(!folder.path("out").exists());
}

#[test]
fn chaining_changes_the_chains_and_not_the_records() {
    for (job, chains) in [
        ("chaining/job.yaml", &["numbers -> even -> square -> print"][..]),
        ("chaining/off.yaml", &["numbers", "even", "square", "print"]),
        ("chaining/never.yaml", &["numbers -> even", "square", "print"]),
        ("chaining/new.yaml", &["numbers -> even", "square -> print"]),
    ] {
        assert_eq!(run(job).values(), [4, 16, 36, 64, 100], "{job}");
        let plan = call(&Folder::new(), "check", job).run().succeeds().stdout;
        let listed = plan.lines().skip_while(|line| *line != "chains").skip(1).take_while(|line| !line.is_empty());
        assert_eq!(listed.map(|line| line.split_once(") ").unwrap().1).collect::<Vec<_>>(), chains, "{plan}");
    }
}

#[test]
fn a_union_has_every_record_once() {
    assert_eq!(sorted(numbers(&run("union/job.yaml").values())), [1, 2, 3, 4, 5, 100, 200, 300]);
}

#[test]
fn two_filters_on_one_source_share_out_its_records() {
    let run = run("union/split.yaml");
    assert_eq!(prefixed(&run, "even"), [2, 4, 6, 8, 10].map(|value| json!({ "value": value })));
    assert_eq!(prefixed(&run, "odd"), [1, 3, 5, 7, 9].map(|value| json!({ "value": value })));
}

/// Each shop's windows, as the shop, the total and the bounds' times of day.
fn totals(job: &str) -> Vec<String> {
    let totals = rows(run(job).records(), &["shop", "window_start", "window_end", "total"]);
    totals.iter().map(|row| row.replace("2026-03-01T", "").replace('Z', "")).collect()
}

#[test]
fn tumbling_windows_put_a_record_that_is_out_of_order_in_its_own_minute() {
    let expected = [
        "north 09:00:00 09:01:00 15",
        "north 09:01:00 09:02:00 30",
        "north 09:02:00 09:03:00 40",
        "south 09:00:00 09:01:00 20",
    ];
    assert_eq!(totals("event-time-windows/job.yaml"), expected);
}

#[test]
fn sliding_windows_count_each_record_twice() {
    let expected = [
        "north 08:59:00 09:01:00 15",
        "north 09:00:00 09:02:00 45",
        "north 09:01:00 09:03:00 70",
        "north 09:02:00 09:04:00 40",
        "south 08:59:00 09:01:00 20",
        "south 09:00:00 09:02:00 20",
    ];
    assert_eq!(totals("event-time-windows/sliding.yaml"), expected);
}

#[test]
fn sessions_end_a_gap_after_their_last_record() {
    let expected = ["north 09:00:10 09:02:05 45", "north 09:02:20 09:03:20 40", "south 09:00:40 09:01:40 20"];
    assert_eq!(totals("event-time-windows/session.yaml"), expected);
}

#[test]
fn windows_by_the_clock_fire_while_the_socket_is_silent() {
    let jobs = [("job", 1), ("sliding", 2), ("session", 1)].map(|(job, windows)| {
        let folder = Folder::new();
        let (job, mut peer) = call(&folder, "run", &format!("processing-time-windows/{job}.yaml")).connected();
        writeln!(peer, "tea").unwrap();
        (job, peer, windows, folder)
    });
    for (mut job, peer, windows, _folder) in jobs {
        let counts = Vec::from_iter((0..windows).map(|_| job.next_record()));
        assert_eq!(rows(counts, &["value", "n"]), vec!["tea 1"; windows]);
        drop(peer);
        assert_eq!(job.finish().succeeds().stdout, "");
    }
}

#[test]
fn an_offset_starts_the_day_at_local_midnight() {
    let days = rows(run("day-window/job.yaml").records(), &["window_start", "total"]);
    assert_eq!(days, ["2026-02-28T16:00:00Z 3", "2026-03-01T16:00:00Z 4"]);
}

#[test]
fn a_function_gives_each_record_its_own_gap() {
    let visits = rows(run("session-gap/job.yaml").records(), &["window_end", "pages"]);
    assert_eq!(visits, ["2026-03-01T09:01:00Z 1", "2026-03-01T09:15:00Z 2"]);
}

#[test]
fn a_count_window_fires_only_when_it_is_full() {
    assert_eq!(run("count-window/job.yaml").values(), [1275, 3775]);
}

#[test]
fn connected_streams_share_each_keys_state() {
    assert_eq!(rows(run("connect/job.yaml").records(), &["order", "item", "cents"]), ["1 tea 400", "3 pot 2500"]);
}

#[test]
fn joins_pair_records_by_their_distance_or_by_their_window() {
    let pairs = |job| rows(run(job).records(), &["order", "item", "page"]);
    assert_eq!(pairs("join/job.yaml"), ["1 tea search", "2 cup offers"]);
    assert_eq!(pairs("join/window.yaml"), ["1 tea home", "1 tea search"]);
}

#[test]
fn a_timer_fires_unless_a_record_has_put_it_off() {
    let silences = [("cellar", "09:00:10"), ("roof", "09:01:40"), ("cellar", "09:02:00")]
        .map(|(sensor, since)| json!({ "sensor": sensor, "since": format!("2026-03-01T{since}Z") }));
    assert_eq!(run("timer/job.yaml").records(), silences);
}
