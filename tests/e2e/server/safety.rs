//! Paths, secrets, limits and encryption.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use super::harness::{Server, edition, files_under};
use super::totals;
use crate::support::Folder;

#[test]
fn no_path_leads_outside_the_allowed_folders() {
    let mut server = Server::new(&["--allow-path", "."]);
    let outside = Folder::new().with("hidden.txt", "classified\n");
    server.folder.write("files/in/a.txt", "a\n");
    symlink(outside.path(""), server.folder.path("files/way-out")).unwrap();
    symlink(outside.path("hidden.txt"), server.folder.path("files/in/b.txt")).unwrap();
    let absolute = outside.path("").display().to_string();
    let dotted = format!("in/../../../{}", outside.path("").file_name().unwrap().display());
    let reading = |path: &str| {
        format!("steps: [source: {{ type: file, path: '{path}', format: text }}, sink: {{ type: print }}]")
    };
    let writing = |top: String, path: &str| {
        format!(
            "{top}\nsteps: [{{ source: {{ type: file, path: in/a.txt }}, on_error: dead_letter }}, sink: {{ type: file, path: '{path}' }}]"
        )
    };
    let mut jobs =
        Vec::from(["in", "in/*.txt", "way-*/*", "way-out/*.csv", "../data/token", "../d*/token"].map(reading));
    for folder in [&absolute, &dotted, "way-out", "../data/jobs"] {
        jobs.extend([reading(folder), writing(String::new(), &format!("{folder}/new"))]);
        jobs.extend(
            [format!("dead_letters: '{folder}'"), format!("checkpoint: {{ url: '{folder}' }}")]
                .map(|top| writing(top, "out")),
        );
    }
    for job in jobs {
        let answer = server.api.submit(&job);
        assert!(!answer.text.contains("hidden"), "{}", answer.text);
        answer.refuses(400, &["outside the folders that this server allows"]);
    }
    server.api.submit(&reading("*/../*")).refuses(400, &["`..` after a wildcard"]);
    server.api.submit(&reading(&"a/".repeat(100_000))).refuses(400, &["shorter than 4096 bytes"]);
    server.api.submit(&reading("-")).refuses(400, &["standard input"]);

    fs::remove_file(server.folder.path("files/in/b.txt")).unwrap();
    server.api.submit(&reading("in").replace("format", "watch: 50ms, format")).is(201);
    server.wait_for("job", "a record", |job| job["records"] == 1);
    symlink(outside.path("hidden.txt"), server.folder.path("files/in/later.txt")).unwrap();
    assert!(server.wait_for_state("failed")["error"].as_str().unwrap().contains("outside the folders"));
    assert!(!server.api.log("job").contains("classified"));
    assert_eq!(files_under(&outside.path("")).len(), 1);
}

#[test]
fn checkpoints_and_savepoints_follow_no_link_to_the_outside() {
    let (mut server, outside) = (Server::new(&[]), Folder::new());
    let steps = "steps: [source: { type: sequence, rate: 100 }, sink: { type: discard }]";
    server.api.submit(&format!("checkpoint: {{ url: kept, interval: 1h }}\n{steps}")).is(201);
    server.wait_for_more();
    let saved = server.api.post("savepoints", json!({})).is(201)["path"].as_str().unwrap().to_owned();
    let from = |path: &str| {
        server.api.submit(&json!({ "job": format!("name: copy\n{steps}"), "from_savepoint": path }).to_string())
    };
    fs::create_dir(server.folder.path("files/linked")).unwrap();
    symlink(format!("{saved}/savepoint"), server.folder.path("files/linked/savepoint")).unwrap();
    for path in ["linked", "../data/jobs"] {
        from(path).refuses(400, &["outside the folders"]);
    }
    from(&saved).is(201);

    fs::rename(server.folder.path("files/kept"), outside.path("kept")).unwrap();
    symlink(outside.path("kept"), server.folder.path("files/kept")).unwrap();
    let before = files_under(&outside.path(""));
    server.api.post("savepoints", json!({})).refuses(409, &["outside the folders"]);
    server.api.send("DELETE", "/v1/jobs/job", "").is(204);
    assert_eq!(files_under(&outside.path("")), before);
}

#[test]
fn a_secret_shows_nowhere_and_goes_with_its_job() {
    const SECRET: &str = "correct-horse";
    let mut server = Server::with_env(&[], &[("OWN", SECRET)]);
    server.api.upload("m", &edition(1)).is(201);
    let job = |config| format!("name: job\nmodules: {{ m: m }}\n{}", totals::job(", rate: 1000", config, ""));
    server.api.submit(&job("greeting: '${OWN}'")).refuses(400, &["`OWN` is not set"]);
    let with_secret = |config| {
        json!({ "job": job(config), "vars": { "WORD": format!("{SECRET}\n{}\n", SECRET.repeat(700)) } }).to_string()
    };
    let mut seen = vec![
        server.api.submit(&with_secret("keys: '${WORD}'")).text,
        server.api.submit(&with_secret("greeting: '${WORD}'")).text,
    ];
    server.wait_for_more();
    seen.push(server.api.submit(&json!({ "vars": format!("WORD={SECRET}") }).to_string()).text);
    let swap =
        |key: &str| json!({ "config": { "tag": { key: "${NEXT}" } }, "vars": { "NEXT": format!("{SECRET}-2") } });
    seen.extend([
        server.api.post("swap", swap("keys")).text,
        server.api.post("swap", swap("greeting")).is(200).to_string(),
    ]);
    assert!(server.api.log("job").contains("[hidden]"));
    seen.extend(
        ["/v1/jobs", "/v1/jobs/job", "/v1/jobs/job/logs", "/metrics"].map(|path| server.api.send("GET", path, "").text),
    );
    seen.push(server.running.stderr());
    let child = server.children()[0];
    seen.extend(["cmdline", "environ"].map(|name| fs::read_to_string(format!("/proc/{child}/{name}")).unwrap()));
    assert_eq!(seen.iter().find(|text| text.contains(SECRET)), None);

    server.output();
    let holders = || {
        let has_it = |file: &_| fs::read(file).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(SECRET));
        Vec::from_iter(files_under(&server.folder.path("")).into_iter().filter(has_it))
    };
    let [only] = &holders()[..] else { panic!("it is in {:?}", holders()) };
    assert!(only.starts_with(server.folder.path("data/variables")));
    for private in [only, &server.folder.path("data/token")] {
        assert_eq!(private.metadata().unwrap().permissions().mode() & 0o077, 0);
    }
    server.api.send("DELETE", "/v1/jobs/job", "").is(204);
    assert!(holders().is_empty());
}

#[test]
fn what_is_past_a_limit_is_refused() {
    let server =
        Server::new(&["--max-function-memory", "64MiB", "--max-function-time", "2s", "--max-job-memory", "1GiB"]);
    server.api.upload("m", &edition(1)).is(201);
    let job = |top: &str| format!("{top}\nmodules: {{ m: m }}\n{}", totals::paced(""));
    server
        .api
        .submit(&job("limits: { memory: 65MiB }"))
        .refuses(400, &["job.yaml:1:19", "at most 64MiB", "--max-function-memory"]);
    server
        .api
        .submit(&job("").replace("function: m.tag", "function: m.tag, limits: { time: 3s }"))
        .refuses(400, &["at most 2s"]);
    server.api.submit(&job("state: { memory: 600MiB }")).refuses(400, &["at most 512MiB"]);
    let laughs =
        String::from_iter((1..12).map(|at| format!("a{at}: &a{at} [{}]\n", format!("*a{},", at - 1).repeat(9))));
    server.api.submit(&format!("a0: &a0 ha\n{laughs}")).refuses(400, &["too large"]);
    server.api.submit(&json!({ "job": job(""), "file": "a".repeat(2000) }).to_string()).refuses(400, &["1024 bytes"]);
    server.api.submit(&job("")).is(201);

    for (route, length, limit) in [("PUT /v1/modules/m", 257 << 20, "256MiB"), ("POST /v1/jobs", 5 << 20, "4MiB")] {
        let mut link = std::net::TcpStream::connect(server.api.url.trim_start_matches("http://")).unwrap();
        let (token, mut answer) = (&server.api.token, String::new());
        write!(
            link,
            "{route} HTTP/1.1\r\nhost: weir\r\nauthorization: Bearer {token}\r\ncontent-length: {length}\r\n\r\n"
        )
        .unwrap();
        link.read_to_string(&mut answer).unwrap();
        assert!(answer.starts_with("HTTP/1.1 413") && answer.contains(limit), "{answer}");
    }
    let hasty = Server::new(&["--max-compile-time", "1ms"]);
    hasty.api.upload("m", &edition(1)).refuses(400, &["not compiled within 1ms"]);
    assert!(hasty.children().is_empty() && files_under(&hasty.folder.path("data/modules")).is_empty());
}

#[test]
fn off_loopback_traffic_is_encrypted_unless_a_proxy_does_it() {
    let server = Server::new(&["--listen", "0.0.0.0:0"]);
    let port = server.api.url.strip_prefix("https://0.0.0.0:").unwrap();
    let mut plain = server.api.clone();
    plain.url = format!("http://127.0.0.1:{port}");
    assert!(plain.try_send("GET", "/healthz", b"").is_none());
    server.command("job list").run().succeeds();
    let stranger = |line: &str| {
        server.command(line).env("XDG_STATE_HOME", server.folder.path("elsewhere")).env("WEIR_TOKEN", &plain.token)
    };
    stranger("job list").run().exits(1, &["--ca-cert"]);
    stranger("job list --ca-cert data/certificate.pem").run().succeeds();
    stranger(&format!("job list --server http://0.0.0.0:{port}")).run().exits(2, &["unencrypted"]);

    let [chain, key] =
        ["pem", "key"].map(|end| server.folder.path(&format!("data/certificate.{end}")).display().to_string());
    let own = Server::new(&["--tls-cert", &chain, "--tls-key", &key]);
    own.command(&format!("job list --ca-cert {chain}")).run().succeeds();
    assert!(
        own.api.url.starts_with("https://")
            && Server::new(&["--listen", "0.0.0.0:0", "--behind-proxy"]).api.url.starts_with("http://")
    );
    server
        .command("serve --data-dir other --listen 0.0.0.0:0")
        .env("WEIR_TOKEN", "short")
        .run()
        .exits(2, &["at least 16"]);
}
