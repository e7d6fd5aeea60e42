//! Every whole job in the manual runs, and prints what the manual says that it does.

use crate::support::{Folder, repo};

/// The language and text of each fenced block.
pub fn fences(page: &str) -> Vec<(&str, &str)> {
    page.split("\n```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap_or((block, ""))).collect()
}

/// Runs each `$ weir` line beside the job, and compares what it prints with the lines below it.
fn replay(job: &str, session: &str) {
    let folder = Folder::new().with("job.yaml", job);
    for call in session.split("$ weir ").skip(1) {
        let (arguments, printed) = call.split_once('\n').unwrap_or((call, ""));
        assert_eq!(
            folder.weir(arguments.split(' ')).run().succeeds().stdout.trim_end(),
            printed.trim_end(),
            "{arguments}"
        );
    }
}

#[test]
fn the_jobs_in_the_manual_run() {
    let pages = std::fs::read_dir(repo("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut compared = 0;
    for page in pages.filter(|page| page.extension().is_some_and(|it| it == "md")).chain([repo("README.md")]) {
        let text = std::fs::read_to_string(&page).unwrap();
        let fences = fences(&text);
        for (at, &(language, job)) in fences.iter().enumerate() {
            if language != "yaml" || !job.lines().any(|line| line == "steps:") || job.contains("modules:") {
                continue;
            }
            if job.contains("${BROKERS}") {
                crate::kafka::manual::run(job);
                continue;
            } else if job.contains("${PULSAR_URL}") {
                crate::pulsar::manual::run(job);
                continue;
            } else if job.contains("s3://") {
                crate::s3::manual::run(job);
                continue;
            } else if page.ends_with("hdfs.md") {
                // The test of HDFS runs it, on the cluster that it has anyway.
                continue;
            }
            if let Some(("console", session)) = fences.get(at + 1) {
                replay(job, session);
                compared += 1;
                continue;
            }
            let run = Folder::new().with("job.yaml", job).weir(["run", "job.yaml"]).run();
            assert_eq!(run.status, Some(0), "{}:\n{job}\n{}", page.display(), run.stderr);
            if let Some(("text", printed)) = fences.get(at + 1) {
                assert_eq!(run.stdout.trim_end(), *printed, "{}:\n{job}", page.display());
                compared += 1;
            }
        }
    }
    assert!(compared >= 3, "only {compared} jobs have their output in the manual");
}
