//! Giving a server a storage, moving that, and being without it for a while.

use std::fs;

use rustix::process::Signal;
use serde_json::json;

use super::harness::{Server, edition, weir};
use super::totals::{self, assert_exact, by_split};
use crate::support::{Finished, Folder};

fn serve(folder: &Folder, options: &str) -> Finished {
    weir(folder, "serve --listen=127.0.0.1:0 --allow-path=files".split(' ').chain(options.split(' '))).run()
}

#[test]
fn a_server_takes_its_jobs_and_savepoints_along_to_a_storage_and_never_starts_without_them() {
    let mut server = Server::with_editions(1);
    let reader = "
  - { id: bad, source: { type: file, path: in, watch: 20ms, schema: { value: int64 } }, on_error: dead_letter }
  - sink: { type: discard }";
    let add_bad_line = |server: &Server, name: &str| {
        server.folder.write("files/in/.new", "{\n");
        fs::File::open(server.folder.path("files/in/.new")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        fs::rename(server.folder.path("files/in/.new"), server.folder.path("files/in").join(name)).unwrap();
    };
    add_bad_line(&server, "1.jsonl");
    let steps = totals::job(", rate: '${RATE}'", "", "").replace("steps:", &format!("steps:{reader}"));
    let job = format!("name: job\nmodules: {{ m: m }}\n{steps}");
    server.api.submit(&json!({ "job": job, "vars": { "RATE": 4000 } }).to_string()).is(201);
    server.wait_for("job", "a dead letter", |job| job["steps"][0]["errors"] == 1);
    let savepoint = server.api.post("savepoints", json!({})).is(201)["id"].clone();
    server.kill();
    for point in ["storage-claimed", "storage-filled"] {
        let call = "serve --listen=127.0.0.1:0 --data-dir=data --allow-path=files --storage=storage".split(' ');
        assert_eq!(weir(&server.folder, call).env("WEIR_FAIL_POINT", point).run().status, None, "{point}");
    }
    server.options.push("--storage=storage".into());
    server.restart(None, &[]);
    add_bad_line(&server, "2.jsonl");
    server.wait_for("job", "another", |job| job["steps"][0]["errors"] == 1);
    server.wait_for_checkpoint();
    server.kill();
    for jobs in ["data/jobs", "storage/jobs"] {
        assert_eq!(server.folder.records(&format!("{jobs}/job/dead-letters/bad")).count(), 1, "{jobs}");
    }

    fs::rename(server.folder.path("storage"), server.folder.path("moved")).unwrap();
    for options in ["--data-dir=data", "--data-dir=data --storage=moved", "--data-dir=data --storage=new --rebuild"] {
        serve(&server.folder, options).exits(2, &["this server keeps its jobs in", "/storage`"]);
    }
    serve(&server.folder, "--data-dir=data --storage=storage").exits(2, &["is no longer in", "mount"]);
    // Of the data folder it now has only the variables.
    ["catalog", "modules", "jobs", "savepoints"]
        .into_iter()
        .for_each(|name| fs::remove_dir_all(server.folder.path("data").join(name)).unwrap());
    serve(&server.folder, "--data-dir=data --storage=moved").exits(2, &["add `--rebuild`"]);
    server.options = vec!["--storage=moved".into(), "--rebuild".into()];
    server.restart(None, &[]);
    assert_exact(&server.output());
    server.api.post("start", json!({ "from_savepoint": savepoint })).is(200);
    server.rebuild(&[]);
    assert_eq!(server.api.job()["lost_variables"], json!(["RATE"]));
}

#[test]
fn a_storage_is_closed_to_jobs_and_is_never_mixed_with_other_files() {
    let mut server = Server::new(&["--storage=storage"]);
    let folder = &server.folder;
    std::os::unix::fs::symlink(folder.path("storage"), folder.path("files/link")).unwrap();
    for path in ["../storage/jobs", "link"] {
        for (top, source, sink) in [
            (format!("checkpoint: {{ url: {path} }}"), "sequence".into(), "discard".into()),
            (String::new(), format!("file, path: {path}"), "discard".into()),
            (String::new(), "sequence".into(), format!("file, path: {path}")),
        ] {
            let job = format!("{top}\nsteps: [source: {{ type: {source} }}, sink: {{ type: {sink} }}]");
            server.api.submit(&job).refuses(400, &["leads outside the folders"]);
        }
    }
    let keeping = "checkpoint: { url: ../data/files }\nsteps: [source: { type: sequence }, sink: { type: discard }]";
    folder.write("data/files/.keep", "");
    server.options.push("--allow-path=data/files".into());
    server.restart(Some(rustix::process::Signal::KILL), &[]);
    server.options.pop();
    let folder = &server.folder;
    server.api.submit(keeping).refuses(400, &["on the server's own disk"]);
    folder.write("used/modules/mine.wasm", "");
    for (options, fault) in [
        ("--storage=files/state", "which jobs may use"),
        ("--storage=s3://bucket/weir --allow-path=s3://bucket", "which jobs may use"),
        ("--storage=.", "overlaps the data folder"),
        ("--storage=gs://bucket", "neither a folder nor on S3"),
        ("--storage=used", "is in use"),
        ("--storage=misspelt --rebuild", "has no server to rebuild"),
    ] {
        serve(folder, &format!("--data-dir=other {options}")).exits(2, &[fault]);
    }

    server.install("m", &edition(1));
    server.kill();
    let mut other = Server::new(&[]);
    other.install("other", &edition(1));
    other.kill();
    let options = format!("--data-dir=data --rebuild --storage={}", server.folder.path("storage").display());
    serve(&other.folder, &options).exits(2, &["has modules or jobs of its own"]);

    let modules = super::harness::files_under(&server.folder.path("storage/modules"));
    fs::write(&modules[0], "damaged").unwrap();
    server.rebuild(&[]);
    assert!(server.running.stderr().contains("module `m@1` is missing or damaged in the storage; upload it again"));
    server.api.upload("m", &edition(1)).is(200);
    assert!(fs::read(&modules[0]).unwrap() == fs::read(edition(1)).unwrap());
}

#[test]
fn while_its_folder_is_gone_nothing_is_confirmed_and_no_job_starts_over() {
    let mut server = Server::new(&["--storage=storage"]);
    let job = "checkpoint: { interval: 20ms }
steps: [source: { type: sequence, rate: 2000 }, sink: { type: file, path: out, mode: append }]";
    server.api.submit(job).is(201);
    server.wait_for_checkpoint();
    fs::rename(server.folder.path("storage"), server.folder.path("unmounted")).unwrap();
    server.wait_for_state("failed");
    server.api.post("start", json!({})).refuses(503, &["storage/journal", "`--storage`"]);
    server.api.submit(&format!("name: other\n{job}")).refuses(503, &["storage/journal"]);
    assert_eq!(server.api.get("/v1/jobs").as_array().unwrap().len(), 1);

    fs::rename(server.folder.path("unmounted"), server.folder.path("storage")).unwrap();
    server.api.post("start", json!({})).is(200);
    server.wait_for_checkpoint();
    server.restart(Some(Signal::KILL), &[]);
    assert_eq!(server.api.history(), ["submitted", "failed", "started"]);
    by_split(&server.output(), 1);
}
