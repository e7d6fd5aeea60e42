//! A wrong URL, setting or server gives one plain message.

use std::io::{BufRead, BufReader, Write};

use super::harness::{Bucket, Minio, SECRET};
use crate::server::harness::{Server, files_under};
use crate::support::{Folder, listen};

fn job(checkpoints: &str, input: &str, output: &str) -> String {
    let source = if input.is_empty() { "type: sequence, to: 3".into() } else { format!("type: file, path: '{input}'") };
    let steps = format!("- source: {{ {source} }}\n- sink: {{ type: file, path: '{output}' }}");
    format!("name: job\ncheckpoint: {{ url: '{checkpoints}' }}\nsteps:\n{steps}")
}

/// A server that answers each request by its first line, and hangs up.
fn stand_in(answer: fn(&str) -> (u16, &'static str)) -> String {
    let (listener, address) = listen();
    std::thread::spawn(move || {
        for stream in listener.incoming().map(Result::unwrap) {
            let head = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let (status, body) = answer(&Vec::from_iter(head).concat());
            let headers = format!("etag: \"1\"\r\nconnection: close\r\ncontent-length: {}", body.len());
            write!(&stream, "HTTP/1.1 {status} Some\r\n{headers}\r\n\r\n{body}").unwrap_or_default();
        }
    });
    format!("http://{address}")
}

#[test]
fn each_mistake_is_named_wherever_the_url_stands() {
    let bucket = Bucket::new();
    let (good, page, gateway) = (bucket.url("a"), stand_in(|_| (200, "<html>Welcome")), stand_in(|_| (404, "")));
    let cases = [
        ("s3://absent/a", None, "there is no bucket `absent`"),
        ("s3://key@host:9000/a", None, "not a valid URL"),
        (&bucket.url("a/../b"), None, "not a valid URL"),
        (&good, Some(("AWS_SECRET_ACCESS_KEY", "wrong")), "does not accept the credentials"),
        (&good, Some(("AWS_SECRET_ACCESS_KEY", "")), "only one of `AWS_ACCESS_KEY_ID` and"),
        (&good, Some(("AWS_ACCESS_KEY_ID", "two\nlines")), "`AWS_ACCESS_KEY_ID` must be"),
        (&good, Some(("AWS_ENDPOINT_URL", "localhost:9000")), "must be a URL such as"),
        (&good, Some(("AWS_ENDPOINT_URL", &page)), "answer cannot be used"),
        (&good, Some(("AWS_ENDPOINT_URL", &gateway)), "S3 refuses: status 404"),
        (&good, Some(("AWS_SKIP_SIGNATURE", "true")), "Access Denied"),
    ];
    for (url, setting, why) in cases {
        for text in [job(url, "", "out"), job("state", url, "out"), job("state", "", url)] {
            let folder = Folder::new().with("job.yaml", &text);
            let run = setting.iter().fold(folder.life().on(&bucket), |call, (name, value)| call.env(name, value)).run();
            let is_plain = run.stderr.matches("error:").count() == 1 && !run.stderr.contains(SECRET);
            assert!(
                matches!(run.status, Some(1 | 2)) && is_plain && run.stderr.contains(why),
                "{text}\n{}",
                run.stderr
            );
            assert!(!folder.path("s3:").exists());
        }
    }
    let folder = Folder::new().with("job.yaml", job("state", &bucket.url("*.csv"), "out"));
    folder.life().on(&bucket).run().exits(2, &["there is no file at", "job.yaml:4"]);
}

#[test]
fn a_server_that_fails_ignores_conditions_or_gives_no_credentials_is_named() {
    let folder = Folder::new().with("job.yaml", job("s3://bucket/state", "", "out"));
    let run = |endpoint: &str, key: &str| {
        let call = folder
            .life()
            .arg(format!("--state-dir={}", fastrand::u32(..)))
            .env("AWS_ENDPOINT_URL", endpoint)
            .env("AWS_METADATA_ENDPOINT", endpoint);
        call.env("AWS_ACCESS_KEY_ID", key).env("AWS_SECRET_ACCESS_KEY", key).spawn()
    };
    let careless = stand_in(|request| match request {
        _ if request.contains("list-type") => (200, "<ListBucketResult></ListBucketResult>"),
        _ if request.starts_with("GET") => (404, "<Code>NoSuchKey</Code>"),
        _ => (200, ""),
    });
    let runs = [
        (run(&careless, "key"), 2, "ignores conditional writes"),
        (run(&stand_in(|_| (503, "<Code>SlowDown</Code><Message>Wait</Message>")), "key"), 1, "S3 is failing: Wait"),
        (run(&stand_in(|_| (404, "")), ""), 1, "no credentials for S3 were found"),
    ];
    runs.into_iter().for_each(|(running, status, why)| drop(running.finish().exits(status, &[why])));
}

#[test]
fn a_part_stays_staged_if_its_copy_was_confirmed_but_not_made() {
    let empty_handed = stand_in(|request| match request {
        _ if request.contains("list-type") => (200, "<ListBucketResult></ListBucketResult>"),
        _ if request.starts_with("HEAD") => (404, ""),
        _ if request.starts_with("DELETE") => (400, "<Message>It was deleted</Message>"),
        _ => (200, ""),
    });
    let folder = Folder::new().with("job.yaml", job("state", "", "s3://bucket/out"));
    let call = folder.life().env("AWS_ENDPOINT_URL", empty_handed).env("AWS_SKIP_SIGNATURE", "true");
    call.run().exits(1, &["confirmed a copy that is not there"]);
}

#[test]
fn a_certificate_is_checked_and_may_be_one_s_own() {
    let server = Minio::alone();
    let (certificate, bucket) = (server.secure(), server.bucket());
    let folder = Folder::new().with("job.yaml", job(&bucket.url("state"), "", &bucket.url("out")));
    folder.life().on(&bucket).run().exits(1, &["certificate", "`AWS_CA_BUNDLE`"]);
    folder.life().on(&bucket).env("AWS_CA_BUNDLE", certificate).run().succeeds();
    assert_eq!(bucket.records("out").len(), 4);
}

#[test]
fn a_server_lets_jobs_use_only_the_urls_that_it_allows_and_keeps_its_keys_to_itself() {
    let bucket = Bucket::new();
    let (open, closed) = (bucket.url("open"), bucket.url("opener"));
    let env = bucket.server.env();
    let mut server = Server::with_env(&["--allow-path", &open], &env.each_ref().map(|(name, it)| (*name, &it[..])));
    for text in [job(&closed, "", "out"), job("state", &closed, "out"), job("state", "", &closed)] {
        server.api.submit(&text).refuses(400, &["outside the folders that this server allows"]);
    }
    server.api.submit(&job("state", &format!("{open}/../opener"), "out")).refuses(400, &["outside the folders"]);
    bucket.put("open/in.csv", "value\n7\n");
    server.api.submit(&job(&format!("{open}/state"), &format!("{open}/in.csv"), &format!("{open}/out"))).is(201);
    server.wait_for_state("finished");
    assert_eq!(bucket.records("open/out"), [serde_json::json!({ "value": 7 })]);
    let copy = bucket.fetch("");
    for file in [&server.folder, &copy].into_iter().flat_map(|folder| files_under(&folder.path(""))) {
        assert!(!String::from_utf8_lossy(&std::fs::read(&file).unwrap_or_default()).contains(SECRET), "{file:?}");
    }
}
