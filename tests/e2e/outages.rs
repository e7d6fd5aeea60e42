//! The machine lets a job down: its disk fills up, or it is frozen until another process has taken over.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::Command;

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, waitid};

use crate::lives::{ENDLESS, SELDOM, counted, counting};
use crate::support::module;

const PAGE: u64 = 4096;

/// Runs the calling test again in a mount namespace of its own, where it needs no privilege to mount, and there `test`.
fn with_own_mounts(test: impl FnOnce()) {
    module("tests/guests/probes");
    crate::namespaces::within(&["--mount"], test);
}

/// A small file system, mounted until it is dropped.
struct Disk(PathBuf);

impl Disk {
    fn mount(path: PathBuf) -> Self {
        fs::create_dir_all(&path).unwrap();
        assert!(
            Command::new("mount")
                .args(["-t", "tmpfs", "-o", "size=8m", "tmpfs"])
                .arg(&path)
                .status()
                .unwrap()
                .success()
        );
        Self(path)
    }

    /// Takes up all but so many pages.
    fn leave(&self, pages: u64) {
        let mut filler = File::create(self.0.join("filler")).unwrap();
        assert_eq!(io::copy(&mut io::repeat(1), &mut filler).unwrap_err().kind(), ErrorKind::StorageFull);
        filler.set_len(filler.metadata().unwrap().len() - pages * PAGE).unwrap();
    }

    fn free(&self) {
        fs::remove_file(self.0.join("filler")).unwrap();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg(&self.0).status();
    }
}

/// Gives a job a page more each time, so that it runs out at each of its writes in turn, until it gets through.
fn resumes_exactly_after_running_out_of_space_in(path: &str) {
    let folder = counting(&format!("{SELDOM}\nrestart: false"), "{ type: sequence, from: 1, to: 100000 }");
    let disk = Disk::mount(folder.path(path));
    folder.life().parallelism(2).stop_after(1000).run().succeeds();
    for pages in 0.. {
        disk.leave(pages);
        let run = folder.life().parallelism(3).stop_after(1000).run();
        disk.free();
        if run.status == Some(0) {
            assert!(pages > 2, "it never ran out");
            break;
        }
        run.exits(1, &[path, "No space left on device", "help: free some space"]);
        assert_eq!(counted(folder.records("out")), 1000);
    }
    folder.assert_counted(2000);
    folder.life().run().succeeds();
    folder.assert_counted(100_000);
}

#[test]
fn a_full_state_folder_fails_the_job_and_loses_nothing() {
    with_own_mounts(|| resumes_exactly_after_running_out_of_space_in(".weir"));
}

#[test]
fn a_full_output_folder_fails_the_job_and_loses_nothing() {
    with_own_mounts(|| resumes_exactly_after_running_out_of_space_in("out"));
}

#[test]
fn a_process_that_wakes_after_it_was_replaced_publishes_nothing_twice() {
    let folder = counting("checkpoint: { interval: 5ms, url: shared }", ENDLESS);
    let life = |name: &str| folder.life().arg("--state-dir").arg(name);
    for round in 0..6 {
        let mut old = life("old").parallelism(round % 3 + 1).spawn();
        old.wait_for_records(&folder, "out", folder.published("out").len() + 100);
        old.signal(Signal::STOP);
        waitid(WaitId::Pid(Pid::from_child(&old.child)), WaitIdOptions::STOPPED).unwrap();

        let mut new = life("new").spawn();
        new.wait_for("the takeover", |new| new.stderr().contains("resuming").then_some(()));
        // In every other round it wakes before its successor has got anywhere.
        new.wait_for_records(&folder, "out", folder.published("out").len() + round % 2 * 300);
        old.signal(Signal::CONT);
        old.finish().exits(1, &["another process has taken over this job"]);
        new.wait_for_records(&folder, "out", folder.published("out").len() + 100);
        new.interrupt();
        assert!(counted(folder.records("out")) > 0);
    }
    folder.assert_nothing_hidden("out");
}
