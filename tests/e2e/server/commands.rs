//! `weir module` and `weir job`, and the guide that shows them.

use std::process::Command;

use serde_json::json;

use super::harness::{Server, edition};
use super::totals::{self, SPLITS, assert_exact, succession};
use crate::support::{Folder, kept, module, repo};

#[test]
fn the_commands_take_a_job_from_its_files_to_its_end() {
    let mut server = Server::new(&[]);
    for version in [1, 2] {
        server.folder.write(&format!("v{version}/m.wasm"), std::fs::read(edition(version)).unwrap());
    }
    let steps = totals::job(", rate: '${RATE}'", "greeting: hello", "");
    server.folder.write("v1/job.yaml", format!("# ${{UNUSED}}\nmodules: {{ m: m.wasm }}\n{steps}"));
    let said = |server: &Server, line: &str, texts: &[&str]| {
        let stdout = server.command(line).run().succeeds().stdout;
        texts.iter().for_each(|text| assert!(stdout.contains(text), "`{line}` did not print {text:?}:\n{stdout}"));
        stdout
    };
    server.command("job submit v1").run().exits(2, &["`RATE` is not set", "v1/job.yaml:6"]);
    let submitted =
        server.command("job submit v1").env("RATE", "4000").env("UNUSED", "private").run().exits(0, &["as m@1"]);
    assert!(submitted.stdout.contains(&server.folder.path("files/out").display().to_string()), "{}", submitted.stdout);
    let stored = super::harness::files_under(&server.folder.path("data/variables"));
    assert_eq!(std::fs::read_to_string(&stored[0]).unwrap(), json!({ "RATE": "4000" }).to_string());
    server.wait_for_more();

    said(&server, "job swap job v2/m.wasm --dry-run", &["could go on with m=m@2, in place"]);
    said(&server, r#"job swap job m=m --config tag={"generation":5}"#, &["running with m=m@2", "paused"]);
    said(&server, "job swap job --back", &["m=m@1"]);
    said(&server, "job rescale job 3", &["running"]);
    said(&server, "job update v1", &["m=m@1"]);
    server.folder.write("v2/job.yaml", format!("modules: {{ m: '${{MODULE:-m.wasm}}' }}\n{steps}"));
    server.command("job update v2").run().exits(2, &["a variable that is not given"]);
    server.command("job swap job m@7").run().exits(1, &["error: the server has no module `m@7`\n  help: "]);
    let taken = crate::support::json(&said(&server, "job savepoint job --json", &[]));
    said(&server, "job savepoint job --list", &[taken["path"].as_str().unwrap()]);
    said(&server, &format!("job savepoint job --delete {}", taken["id"].as_str().unwrap()), &["deleted"]);
    said(&server, "job logs job", &["[tag 0] hello"]);
    said(&server, "job show job", &["job is running", "totals", "swapped", "parallelism 3"]);
    said(&server, "job stop job", &["job is stopped, with savepoint"]);
    said(&server, "job list", &["stopped"]);
    said(&server, "job start job", &["job is running"]);
    let records = server.output();
    assert_exact(&records);
    assert_eq!(succession(&records, SPLITS, "generation"), [0, 5, 0]);

    said(&server, "module upload v2/m.wasm --name other", &["other@1", "sieve"]);
    said(&server, "module show m@1", &["needed by job"]);
    server.command("module delete m").run().exits(1, &["is in use"]);
    said(&server, "job cancel job", &["cancelled"]);
    said(&server, "module delete m", &["deleted"]);
    assert!(!said(&server, "module list", &["other@1"]).contains("m@"));
    server.command("job show job").run().exits(2, &["no job `job`"]);
    server.command("job list").env("WEIR_TOKEN", "wrong").run().exits(1, &["the token is wrong"]);
}

/// The guide's first block starts a server, and the others are typed in another terminal.
#[test]
fn the_guide_works_as_it_is_typed() {
    let (folder, page) = (Folder::new(), std::fs::read_to_string(repo("docs/server.md")).unwrap());
    ["v1", "v2"].iter().for_each(|version| drop(module(&format!("guest-examples/shop/{version}"))));
    std::os::unix::fs::symlink(repo("guest-examples"), folder.path("guest-examples")).unwrap();
    let blocks = Vec::from_iter(page.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0));
    assert_eq!(blocks[0], "weir serve\n");
    let homes = [
        ("HOME", folder.path("").display().to_string()),
        ("XDG_DATA_HOME", String::new()),
        ("XDG_STATE_HOME", String::new()),
    ];
    let serve = folder.weir(["serve", "--listen", "127.0.0.1:0"]).compiling().env("WEIR_TOKEN", "");
    let mut server = homes.iter().fold(serve, |call, (name, value)| call.env(name, value)).spawn();
    let address = server.wait_for("it", |it| Some(it.stderr().split_once("http://")?.1.split_once('\n')?.0.to_owned()));

    let script = format!("set -e\n{}", blocks[1..].concat().replace("127.0.0.1:7171", &address));
    let binary = std::path::Path::new(env!("CARGO_BIN_EXE_weir")).parent().unwrap();
    let mut shell = Command::new("bash");
    shell.args(["-c", &script]).current_dir(folder.path("")).envs(homes).env_remove("WEIR_TOKEN");
    shell.env("PATH", format!("{}:{}", binary.display(), std::env::var("PATH").unwrap()));
    for (name, usual) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
        shell.env(name, std::env::var_os(name).unwrap_or(std::env::home_dir().unwrap().join(usual).into()));
    }
    let typed = shell
        .env("WEIR_SERVER", &address)
        .env("WEIR_CACHE_DIR", kept("modules"))
        .env("NO_PROXY", "127.0.0.1")
        .output()
        .unwrap();
    let stdout = String::from_utf8_lossy(&typed.stdout);
    assert!(
        typed.status.success() && !stdout.contains("\"detail\":\"error"),
        "{stdout}{}",
        String::from_utf8_lossy(&typed.stderr)
    );
    for text in
        [r#"\"prices\":\"reduced\""#, r#""prices":"reduced""#, "shop is running with shop=shop@1", "cancelled shop"]
    {
        assert!(stdout.contains(text), "no {text} in:\n{stdout}");
    }
}
