//! Checkpoints take no more room than the state that is alive.

use crate::lives::{CHECKPOINTS, ENDLESS, OFTEN, SELDOM, STATE, THOUSAND, counted, counting, job_with};
use crate::support::Folder;

fn data_bytes(folder: &Folder) -> usize {
    let files = folder.contents(CHECKPOINTS).into_iter();
    files.filter(|(path, _)| path.extension().is_none_or(|extension| extension != "wasm")).map(|it| it.1.len()).sum()
}

#[test]
fn the_newest_checkpoints_are_kept_and_each_of_them_is_whole() {
    for keep in [1, 4] {
        let folder = counting(&format!("checkpoint: {{ interval: 5ms, keep: {keep} }}"), ENDLESS);
        let mut running = folder.life().spawn();
        running.wait_for_manifests(&folder, 30);
        running.interrupt();
        assert_eq!(folder.manifests(), Vec::from_iter(folder.newest() + 1 - keep..=folder.newest()));
        for number in folder.manifests() {
            assert_eq!(folder.show(&format!("{CHECKPOINTS}/checkpoint-{number}")).unwrap()["checkpoint"], number);
        }
    }
}

#[test]
fn a_finished_run_leaves_no_state() {
    let folder = counting(SELDOM, THOUSAND);
    folder.life().stop_after(400).run().succeeds();
    folder.life().run().succeeds();
    assert_eq!(folder.names(CHECKPOINTS), ["checkpoint", "newest"].map(|name| format!("{name}-{}", folder.newest())));
}

#[test]
fn keys_whose_windows_have_closed_leave_nothing_in_checkpoints() {
    for window in ["tumbling: 10ms", "sliding: 10ms, slide: 5ms", "session: 10ms"] {
        let steps = format!(
            "
- source: {{ type: sequence, from: 1, event_time: {{ field: value, max_out_of_orderness: 0s }} }}
- {{ id: windows, key_by: [value], window: {{ {window} }}, aggregate: {{ n: count() }} }}
- sink: {{ type: discard }}"
        );
        let folder = job_with(OFTEN, &steps);
        for parallelism in [2, 3] {
            folder.life().parallelism(parallelism).stop_after(200_000).run().succeeds();
        }
        let open = folder.weir(["savepoint", "export", STATE]).run().succeeds().records();
        assert!(!open.is_empty() && open.iter().all(|line| line["key"]["value"].as_i64() > Some(399_980)), "{open:?}");
        // Less than a byte for each key that it has seen.
        assert!(data_bytes(&folder) < 400_000, "{window}: {} bytes", data_bytes(&folder));
    }
}

#[test]
fn disk_use_stays_flat_over_a_thousand_checkpoints() {
    let folder = counting("checkpoint: { interval: 1ms }", ENDLESS);
    let mut running = folder.life().parallelism(2).spawn();
    running.wait_for_manifests(&folder, 2);
    // Compaction makes it a sawtooth, so this is the most at any checkpoint of a stretch.
    let mut peak_until = |number: u64| {
        let mut peak = (0, 0);
        running.wait_for("checkpoints", |_| {
            let names = folder.names(CHECKPOINTS);
            let sizes = names.iter().filter(|name| !name.ends_with(".wasm"));
            let sizes = sizes.filter_map(|name| folder.path(CHECKPOINTS).join(name).metadata().ok());
            peak = (names.len().max(peak.0), sizes.map(|file| file.len()).sum::<u64>().max(peak.1));
            (folder.newest() >= number).then_some(peak)
        })
    };
    let (early, late) = (peak_until(200), peak_until(1000));
    println!("files and bytes: {early:?} up to checkpoint 200, {late:?} after it");
    assert!(late.0 <= 2 * early.0 && late.1 <= 2 * early.1);
    running.interrupt();
    let before = counted(folder.records("out"));
    folder.life().parallelism(3).stop_after(100).run().succeeds();
    folder.assert_counted(before + 100);
}
