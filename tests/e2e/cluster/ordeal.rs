//! Puts a site's job through faults, some in the middle of a swap, and holds its output against what the API has said.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::{Value, json};

use super::faults::Fault;
use super::site::{KEYS, Site, gate_address, with_site};
use crate::crashes::setting;
use crate::server::harness::Answer;
use crate::server::totals::{SPLITS, assert_exact, number, succession};

/// How long new code runs before its first checkpoint, which is the time that a fault has to strike in.
const TRIAL: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Moment {
    /// With no swap under way.
    Steady,
    /// Both workers are opening a swap's functions, and are held at the gate.
    Opening,
    /// Just after the gate has let them go, about when the cut's barrier passes.
    Cutting,
    /// The cut's savepoint is there, and the new code runs.
    Trying,
    /// The coordinator dies at this fail point of a swap.
    At(&'static str),
}

/// The callers that the gate holds, if it is shut.
type Gate = Arc<Mutex<Option<Vec<TcpStream>>>>;

pub struct Ordeal {
    pub site: Site,
    pub random: Rng,
    gate: Gate,
    /// Each swap is a generation, which its records bear.
    swaps: i64,
    /// The module's version in each generation that has held, by the API.
    editions: BTreeMap<i64, i64>,
    published: BTreeSet<String>,
}

/// Runs the calling test again with a job on a site of its own, and there `test`. Then it checks the output.
pub fn with_ordeal(test: impl FnOnce(&mut Ordeal)) {
    with_site(|site| {
        let (listener, gate) = (TcpListener::bind(gate_address()).unwrap(), Gate::default());
        let held = gate.clone();
        let hold = move |caller| held.lock().unwrap().as_mut().map(|held| held.push(caller));
        std::thread::spawn(move || listener.incoming().flatten().for_each(|caller| _ = hold(caller)));
        let (random, editions) = (Rng::with_seed(setting("WEIR_TEST_SEED", 1) as u64), BTreeMap::from([(0, 1)]));
        let mut ordeal = Ordeal { site, random, gate, swaps: 0, editions, published: BTreeSet::new() };
        ordeal.site.submit();
        ordeal.site.wait_until_whole();
        test(&mut ordeal);
        ordeal.check_output();
    });
}

impl Ordeal {
    /// The fault lasts until it has had its effect.
    pub fn endure(&mut self, fault: Fault, moment: Moment) {
        self.endure_for(None, fault, moment);
    }

    /// With a `length`, it ends after that, whether Weir has noticed it or not.
    pub fn endure_for(&mut self, length: Option<Duration>, fault: Fault, moment: Moment) {
        let started = Instant::now();
        print!("{fault:?}, {moment:?}, {}: ", length.map_or("in full".into(), |length| format!("for {length:?}")));
        if let Moment::At(point) = moment {
            self.site.server.running.child.kill().unwrap();
            self.site.restart_coordinator(point);
            self.site.wait_until_whole();
        }
        let mut blow = fault.aim(&self.site, self.random.usize(..2));
        let swap = (moment != Moment::Steady).then(|| self.swap_until(moment));
        blow.strike(&mut self.site);
        self.open_gate();
        match length {
            Some(length) => std::thread::sleep(length),
            None => blow.wait_for_effect(&mut self.site, if swap.is_some() { TRIAL } else { Duration::ZERO }),
        }
        assert!(
            !(fault.begins_with_outage() && swap.as_ref().is_some_and(JoinHandle::is_finished)),
            "it has not waited"
        );
        blow.heal(&mut self.site);
        let outcome = swap.map_or("no swap", |swap| self.note_swap(swap.join().unwrap()));
        println!("{outcome}, {:.1?}", started.elapsed());

        // A swap that the fault had missed would have held in place. One that an outage met was still waiting, above.
        let expected: &[&str] = match moment {
            Moment::Steady => &["no swap"],
            Moment::At("swap-held") => &["held unanswered"],
            _ if fault.kills_coordinator() || fault == Fault::CoordinatorKilledInOutage => &["undone unanswered"],
            _ if fault.is_of_storage() => &["held in place"],
            _ if length.is_some() || fault.begins_with_outage() => &["held in place", "redeployed", "undone"],
            Moment::Trying => &["undone"],
            _ => &["redeployed", "undone"],
        };
        assert!(expected.contains(&outcome), "expected one of {expected:?}");
        let published = BTreeSet::from_iter(self.site.bucket.keys("out/part-"));
        assert!(published.is_superset(&self.published) && published != self.published);
        self.published = published;
    }

    fn open_gate(&self) {
        self.gate.lock().unwrap().take();
    }

    fn edition(&self) -> i64 {
        *self.editions.last_key_value().unwrap().1
    }

    /// Asks for the other edition, and returns at that moment of the swap.
    fn swap_until(&mut self, moment: Moment) -> JoinHandle<Option<Answer>> {
        self.swaps += 1;
        let gate = json!({ "address": gate_address(), "generation": self.swaps });
        let request = json!({
            "modules": { "m": format!("m@{}", 3 - self.edition()) },
            "config": { "tag": { "keys": KEYS, "generation": self.swaps }, "gate": gate },
            "trial": if let Moment::At(_) = moment { "100ms".into() } else { format!("{TRIAL:?}") },
        });
        let (api, gate) = (self.site.server.api.clone(), self.gate.clone());
        let savepoints = |site: &Site| site.server.api.get("/v1/jobs/job/savepoints").as_array().unwrap().len();
        let before = savepoints(&self.site);
        *gate.lock().unwrap() = Some(Vec::new());
        let swap =
            std::thread::spawn(move || api.try_send("POST", "/v1/jobs/job/swap", request.to_string().as_bytes()));
        self.site.wait_for("both workers at the gate", |_, _| {
            swap.is_finished() || gate.lock().unwrap().as_ref().is_some_and(|held| held.len() == 2)
        });
        assert!(!swap.is_finished(), "the swap has not waited: {:?}", swap.join());
        if moment != Moment::Opening {
            self.open_gate();
        }
        match moment {
            Moment::Cutting => std::thread::sleep(Duration::from_millis(self.random.u64(..40))),
            Moment::Trying => self.site.wait_for("the cut", |site, _| savepoints(site) > before),
            Moment::At(point) => _ = self.site.server.running.wait_for(point, |it| it.child.try_wait().unwrap()),
            Moment::Steady | Moment::Opening => {}
        }
        swap
    }

    /// Notes whether the API says that the swap has held, which must agree with its answer, and says what came of it.
    fn note_swap(&mut self, answer: Option<Answer>) -> &'static str {
        self.site.wait_until_whole();
        let job = self.site.server.api.job();
        let has_held = job["config"]["tag"]["generation"] == self.swaps;
        if has_held {
            self.editions.insert(self.swaps, 3 - self.edition());
        }
        assert_eq!(job["modules"]["m"], format!("m@{}", self.edition()));
        match answer.map(|answer| answer.is(if has_held { 200 } else { 409 })) {
            None if has_held => "held unanswered",
            None => "undone unanswered",
            Some(answer) if answer["in_place"] == true => "held in place",
            Some(_) if has_held => "redeployed",
            Some(_) => "undone",
        }
    }

    fn check_output(&mut self) {
        assert_eq!(self.site.server.api.post("stop", json!({})).is(200)["error"], Value::Null);
        let mut records = self.site.bucket.records("out");
        assert_exact(&records);
        assert_eq!(succession(&records, SPLITS, "generation"), Vec::from_iter(self.editions.keys().copied()));
        for record in &records {
            let edition = self.editions[&number(record, "generation")];
            assert_eq!([number(record, "mapped"), number(record, "reduced")], [edition; 2], "{record}");
            assert_eq!(number(record, "key"), number(record, "value") % KEYS);
        }
        // A cut is the same for both splits, so no key has met old code after new.
        records.sort_by_cached_key(|record| (number(record, "key"), number(record, "count")));
        assert!(records.is_sorted_by_key(|record| (number(record, "key"), number(record, "generation"))));
        assert_eq!(self.site.bucket.keys("out/.part-"), [""; 0], "staged parts are left");
        println!(
            "{} records are exact, and {} of {} swaps have held",
            records.len(),
            self.editions.len() - 1,
            self.swaps
        );
    }
}
