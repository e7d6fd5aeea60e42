//! Help for typing: completions for a shell, and the job file's schema for an editor.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::Value;

use crate::docs::fences;
use crate::real_data::data;
use crate::server::harness::files_under;
use crate::support::{Folder, json, repo};

fn schema(folder: &Folder) -> String {
    folder.weir(["schema"]).run().succeeds().stdout
}

#[test]
fn bash_completes_commands_and_options() {
    let script = Folder::new().weir(["completions", "bash"]).run().succeeds().stdout;
    let offered = |line: &str| {
        let ask = format!(
            "COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _weir weir \"${{COMP_WORDS[@]: -1}}\"; \
            echo -n \"${{COMPREPLY[@]}}\""
        );
        let folder = Folder::new().with("ask.sh", format!("{script}\n{ask}"));
        String::from_utf8(Command::new("bash").arg(folder.path("ask.sh")).output().unwrap().stdout).unwrap()
    };
    assert_eq!(offered("weir sa"), "savepoint");
    assert_eq!(offered("weir job resc"), "rescale");
    assert_eq!(offered("weir run --from"), "--from-savepoint");
    assert!(!script.contains(weir_cluster::CHILD_COMMAND));
}

/// What Weir offers in place of the `zzzz` in a job.
fn choices(job: &str) -> BTreeSet<String> {
    let stderr = Folder::new().with("job.yaml", job).weir(["check", "job.yaml"]).run().stderr;
    let (_, help) = stderr.split_once("use one of").unwrap_or_else(|| panic!("{job}\n{stderr}"));
    help.split('`').skip(1).step_by(2).map(String::from).collect()
}

#[test]
fn the_schema_has_the_keys_that_weir_takes() {
    let schema = json(&schema(&Folder::new()));
    let keys = |table: &Value| BTreeSet::from_iter(table["properties"].as_object().unwrap().keys().cloned());
    let job = |source: &str, step: &str| format!("steps: [source: {{ {source} }}, {{ {step} }}]");
    let after_source = |step: &str| job("type: sequence", step);
    let whole = after_source("sink: { type: discard }");
    assert_eq!(keys(&schema), choices(&format!("zzzz: 1\n{whole}")));

    let mut jobs = vec![
        ("step".to_owned(), after_source("zzzz: 1, sink: { type: discard }")),
        ("event_time".into(), job("type: sequence, event_time: { zzzz: 1 }", "sink: { type: discard }")),
    ];
    jobs.extend(
        ["limits", "checkpoint", "restart", "state"].map(|key| (key.into(), format!("{key}: {{ zzzz: 1 }}\n{whole}"))),
    );
    for (name, keys) in
        [("long_function", "map"), ("process", "process"), ("join", "join"), ("window", "sum: value, window")]
    {
        jobs.push((
            name.into(),
            after_source(&format!("id: it, {keys}: {{ zzzz: 1 }} }}, {{ sink: {{ type: discard }}")),
        ));
    }
    for kind in choices(&job("type: zzzz", "sink: { type: discard }")) {
        jobs.push((format!("{kind}_source"), job(&format!("type: {kind}, zzzz: 1"), "sink: { type: discard }")));
    }
    for kind in choices(&after_source("sink: { type: zzzz }")) {
        jobs.push((format!("{kind}_sink"), after_source(&format!("sink: {{ type: {kind}, zzzz: 1 }}"))));
    }
    for (name, job) in jobs {
        assert!(schema["$defs"][&name].is_object(), "the schema lacks `{name}`");
        assert_eq!(keys(&schema["$defs"][&name]), choices(&job), "in `{name}`");
    }
}

#[test]
fn the_schema_takes_every_job_in_the_manual_and_the_examples_and_marks_mistakes() {
    let (folder, read) = (Folder::new(), |path| std::fs::read_to_string(path).unwrap());
    let listed =
        Command::new("git").args(["ls-files", "-co", "--exclude-standard", "*.yaml"]).current_dir(repo("")).output();
    let listed = String::from_utf8(listed.unwrap().stdout).unwrap();
    let mut jobs = Vec::from_iter(listed.lines().map(|path| read(repo(path))));
    for page in files_under(&repo("docs")).into_iter().filter(|page| page.extension().is_some_and(|it| it == "md")) {
        jobs.extend(fences(&read(page)).iter().filter(|(kind, _)| *kind == "yaml").map(|(_, text)| text.to_string()));
    }
    jobs.retain(|job| job.lines().any(|line| line == "steps:"));
    assert!(jobs.len() > 100, "only {} jobs were found", jobs.len());
    let mistakes = ["sink: { type: file }", "sink: { type: print, path: out }", "window: { tumbling: 5 }", "mapp: m.f"];
    let mistakes = mistakes.map(|step| format!("steps: [{{ {step} }}]"));
    jobs.extend(mistakes.clone());

    let script = "import json, jsonschema_rs, yaml\n\
        validator = jsonschema_rs.validator_for(json.load(open('schema.json')))\n\
        as_json = lambda job: json.loads(json.dumps(yaml.safe_load(job), default=str))\n\
        print(json.dumps([job for job in json.load(open('jobs.json')) if not validator.is_valid(as_json(job))]))";
    let schema = schema(&folder);
    let folder = folder.with("schema.json", schema).with("jobs.json", Value::from(jobs).to_string());
    let run = Command::new(data("venv/bin/python")).args(["-c", script]).current_dir(folder.path("")).output().unwrap();
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
    assert_eq!(json(std::str::from_utf8(&run.stdout).unwrap()), Value::from(mistakes.to_vec()));
}
