//! Who may join a server or call a worker, and which jobs may run on workers.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use serde_json::json;

use super::harness::Cluster;
use crate::server::harness::{Server, weir};

const NUMBERS: &str = "steps:\n- source: { type: sequence, from: 1, to: 3 }\n- sink: { type: file, path: out }";

#[test]
fn a_wrong_token_and_another_build_cannot_join() {
    let mut cluster = Cluster::new(0, &[]);
    cluster.worker(1).env("WEIR_TOKEN", "wrong").run().exits(1, &["the token is wrong"]);
    let beat =
        json!({ "build": "0.0.1+0", "address": "a:1", "certificate": "", "secret": "", "slots": 1, "leaving": false });
    cluster.server.api.send("POST", "/v1/heartbeats", beat.to_string()).refuses(409, &["Weir 0.0.1+0", "same binary"]);
    assert!(cluster.listed().is_empty());
}

#[test]
fn a_worker_joins_over_https_and_sends_no_token_in_the_clear() {
    let server = Server::new(&["--slots", "0", "--tls-name", "weir.test"]);
    let mut worker = weir(&server.folder, ["worker", "--data-dir", "worker", "--join", &server.api.url]).spawn();
    worker.wait_for("it to join", |it| it.stderr().contains("joined as").then_some(()));
    weir(&server.folder, ["worker", "--join", "http://weir.test:7171"]).run().exits(2, &["unencrypted"]);
}

/// Says hello over TLS with a wrong secret and then these bytes, and prints the answer.
const CALLER: &str = r#"
import socket, ssl, struct, sys, time
host, port = sys.argv[1].split(":")
context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
hello = b"\x05guess" + bytes.fromhex(sys.argv[2])
with context.wrap_socket(socket.create_connection((host, int(port)))) as link:
    link.sendall(struct.pack("<Q", len(hello)) + hello)
    sys.stdout.buffer.write(link.makefile("rb").read())
    # The worker must let go of a caller that does not hang up.
    while True:
        link.send(b".")
        time.sleep(0.05)
"#;

#[test]
fn a_worker_turns_strangers_and_unknown_attempts_away() {
    let mut cluster = Cluster::new(0, &[1]);
    let (address, worker) = &mut cluster.workers[0];
    let mut plain = TcpStream::connect(&*address).unwrap();
    plain.write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
    _ = plain.read_to_end(&mut Vec::new());
    worker.wait_for("a word of it", |it| it.stderr().contains("away: it is no part of this cluster").then_some(()));
    for (between, why) in [("00", "not this worker's coordinator"), ("010001", "its attempt is over")] {
        let answer = Command::new("timeout").args(["60", "python3", "-c", CALLER, address, between]).output().unwrap();
        assert!(String::from_utf8_lossy(&answer.stdout).contains(why) && answer.status.code() == Some(1), "{answer:?}");
    }
    cluster.server.api.submit(&format!("name: job\ncheckpoint: {{ url: state }}\n{NUMBERS}")).is(201);
    cluster.server.wait_for_state("finished");
}

#[test]
fn a_job_whose_state_is_the_server_s_own_stays_there_or_is_refused() {
    let mut cluster = Cluster::new(1, &[8]);
    let wide = format!("name: job\n{NUMBERS}\n  parallelism: 2");
    cluster.server.api.submit(&wide).refuses(400, &["cannot run on workers", "`checkpoint: { url: FOLDER }`"]);
    cluster.server.api.submit(&format!("name: job\n{}", NUMBERS.replace("to: 3", "rate: 10"))).is(201);
    cluster.server.wait_for_state("running");
    let busy = Vec::from_iter(cluster.listed().into_iter().filter(|worker| worker["jobs"] != json!({})));
    assert_eq!(Vec::from_iter(busy.iter().map(|worker| &worker["name"])), ["local"]);
}

#[test]
fn a_worker_that_does_not_allow_a_folder_is_passed_over_if_another_has_room() {
    let mut cluster = Cluster::new(0, &[]);
    let worker = cluster.worker(8).arg("--allow-path=files/state");
    cluster.join(worker);
    cluster.server.api.submit(&format!("name: job\ncheckpoint: {{ url: state }}\n{NUMBERS}")).is(201);
    let error = cluster.server.wait_for_state("failed")["error"].to_string();
    assert!(error.contains("files/out` is outside the folders") && error.contains(&cluster.workers[0].0), "{error}");

    let unreachable = cluster.worker(4).arg("--advertise").arg(crate::kafka::broker::closed_address());
    cluster.join(unreachable);
    cluster.add_worker(1);
    cluster.server.api.post("start", json!({})).is(200);
    assert_eq!(cluster.server.wait_for_state("finished")["restarts"], 0);
    assert!(cluster.server.api.log("job").contains(&format!("cannot reach worker {}", cluster.workers[1].0)));
}

#[test]
fn a_folder_that_only_has_the_same_path_is_refused_before_anything_is_lost() {
    let mut cluster = Cluster::new(0, &[]);
    cluster.server.folder.write("files/out/.keep", "");
    let apart = ["unshare", "-rm", "sh", "-c", r#"mount -t tmpfs none files/out && exec "$0" "$@""#];
    let worker = cluster.worker(1).under(&apart);
    cluster.join(worker);
    cluster.server.api.submit(&format!("name: job\ncheckpoint: {{ url: state }}\n{NUMBERS}")).is(201);
    let error = cluster.server.wait_for_state("failed")["error"].to_string();
    assert!(error.contains("does not share") && error.contains("files/out"), "{error}");
    assert_eq!(cluster.server.folder.names("files/out"), [".keep"]);
}

#[test]
fn input_that_only_has_the_same_path_is_refused_unless_it_is_a_true_copy() {
    let mut cluster = Cluster::new(0, &[]);
    for (name, own) in [("differs", "2\n"), ("copied", "1\n"), ("watched", "1\n")] {
        cluster.server.folder.write(&format!("files/in/{name}/a.txt"), "1\n");
        cluster.server.folder.write(&format!("own/{name}/a.txt"), own);
    }
    let apart = ["unshare", "-rm", "sh", "-c", r#"mount --bind own files/in && exec "$0" "$@""#];
    let worker = cluster.worker(1).under(&apart);
    cluster.join(worker);
    let mut run = |name: &str, more: &str, state: &str| {
        let steps = format!("[source: {{ type: file, path: in/{name}{more} }}, sink: {{ type: discard }}]");
        cluster.server.api.submit(&format!("{{ name: {name}, checkpoint: {{ url: state }}, steps: {steps} }}")).is(201);
        cluster.server.wait_for(name, state, |job| job["state"] == state)
    };
    assert_eq!(run("copied", "", "finished")["records"], 1);
    for (name, more, why) in [("differs", "", "differs/a.txt` is not"), ("watched", ", watch: 1s", "does not share")] {
        let job = run(name, more, "failed");
        assert!(job["error"].as_str().unwrap().contains(why) && job["records"] == 0, "{job:#}");
    }
    assert_eq!(cluster.server.folder.names("files/in/watched"), ["a.txt"]);
}
