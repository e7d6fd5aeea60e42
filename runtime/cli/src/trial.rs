//! `weir test`: makes a job of one function, between standard input and standard output, and runs it.

use std::io::{BufRead, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use weir_control::{Intent, Program, RunOptions};
use weir_plan::{JobFile, Operation, PlanContext};
use weir_record::{Kind, Report, Result, Schema, Signature, Type, nearest};

use crate::job;
use crate::run::Terminal;

#[derive(Args)]
#[command(after_help = "A line is a record. For a function of a single value it may also be just that value.")]
pub struct TestArguments {
    /// The module's file, or a project folder to build
    #[arg(value_name = "MODULE.wasm")]
    module: PathBuf,
    /// The function's name
    function: String,
    /// Its `config`, as in a job file: '{ least: 10 }'
    #[arg(long, value_name = "YAML")]
    config: Option<String>,
    /// Its `allow`, as in a job file: '{ http: [localhost:8080] }'
    #[arg(long, value_name = "YAML")]
    allow: Option<String>,
    /// A field to group by, for a reducer, a process function or a window function [default: all records are one group]
    #[arg(long, value_name = "FIELD")]
    key: Vec<String>,
    /// The field with each record's event time, for a process function's timers
    #[arg(long, value_name = "FIELD")]
    time: Option<String>,
    /// How many partitions a partitioner picks among
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u32).range(1..))]
    partitions: u32,
}

pub fn run(arguments: &TestArguments) -> Result<()> {
    let mut sandbox = job::sandbox()?;
    let (module, bytes) = job::load(&sandbox, &job::built(&arguments.module)?)
        .map_err(|report| report.within(format!("{} cannot be used", arguments.module.display())))?;
    let function = find(module.functions(), &arguments.function)?;
    // No step shows the results of these two, but they are called much as a map is.
    let is_disguised = matches!(function.kind, Kind::Partition | Kind::Migrate);
    let planned = Signature { kind: if is_disguised { Kind::Map } else { function.kind }, ..function.clone() };
    let job =
        JobFile::parse(&arguments.job(&planned)?, "", &|name| std::env::var(name).ok()).map_err(Report::nowhere)?;
    let state_dir = tempfile::tempdir().map_err(|error| Report::failed(format!("cannot make a folder: {error}")))?;
    let mut plan = job
        .plan(&PlanContext {
            base: Path::new(""),
            fence: Default::default(),
            state_dir: state_dir.path(),
            modules: vec![weir_plan::Module {
                alias: "m".into(),
                digest: module.digest().into(),
                functions: vec![planned],
            }],
            parallelism: Some(1),
            default_parallelism: 1,
        })
        .map_err(Report::nowhere)?;
    plan.steps.iter_mut().for_each(|step| step.place.clear());
    for node in plan.nodes.iter_mut().filter(|_| function.kind == Kind::Partition) {
        if let Operation::Transform { function, partitions, .. } = &mut node.operation {
            (function.signature.kind, *partitions) = (Kind::Partition, Some(arguments.partitions));
        }
    }
    if function.input.bare && function.kind != Kind::Source {
        wrap_bare_values(matches!(function.input.params[0].ty(), Type::Json))
            .map_err(|error| Report::failed(format!("cannot read standard input: {error}")))?;
    }
    let program = Program { plan, modules: Arc::new(move |_| Ok(bytes.clone())), revision: None };
    let options = RunOptions { intent: Intent::Fresh, ..RunOptions::default() };
    weir_control::run(&program, &options, &mut sandbox, &mut Terminal::new(true)?).map(drop)
}

fn find<'a>(functions: &'a [Signature], name: &str) -> Result<&'a Signature> {
    let names = || functions.iter().map(|function| function.name.as_str());
    functions.iter().find(|function| function.name == name).ok_or_else(|| {
        let all = format!("name one of `{}`", Vec::from_iter(names()).join("`, `"));
        let help = nearest(name, names()).map_or(all, |near| format!("did you mean `{near}`?"));
        Report::invalid(format!("the module has no function `{name}`")).help(help)
    })
}

impl TestArguments {
    /// Says what the command lacks, before the planner would say it of a job file.
    fn check(&self, function: &Signature) -> Result<()> {
        let (config, key) = (function.config.as_param("").ty(), function.key.as_param("").ty());
        let (what, help): (String, String) = match () {
            () if function.process.right.is_some() => {
                ("has two inputs".into(), "try it in a job, with a `collection` source for each".into())
            }
            () if self.config.is_none() && function.config.params.iter().any(|param| !param.optional) => {
                ("needs a config".into(), format!("give `--config '{config}'`, with values in place of the types"))
            }
            () if !function.key.params.is_empty() && function.key.params.len() != self.key.len() => {
                (format!("reads a key of type `{key}`"), "give `--key FIELD` for each of its fields".into())
            }
            () => return Ok(()),
        };
        Err(Report::invalid(format!("function `{}` {what}", function.name)).help(help))
    }

    /// The text of the job. Values that the user wrote in YAML go in as they are.
    fn job(&self, function: &Signature) -> Result<String> {
        self.check(function)?;
        let settings = [("config", &self.config), ("allow", &self.allow)].into_iter();
        let indented = |(key, text): (&str, &Option<String>)| {
            Some(format!("\n    {key}:\n      {}", text.as_ref()?.replace('\n', "\n      ")))
        };
        let settings = String::from_iter(settings.filter_map(indented));
        let named = format!("\n    function: {}{settings}", json!(format!("m.{}", function.name)));
        let key = if self.key.is_empty() { String::new() } else { format!("\n  key_by: {}", json!(self.key)) };
        let source = json!({ "id": "input", "source": self.source(function) }).to_string();
        let (own, print) = (|verb: &str| format!("id: test{key}\n  {verb}:{named}"), "sink: { type: print }");
        let connector = |verb: &str| format!("id: test\n  {verb}:\n    type: function{named}");
        let mut steps = match function.kind {
            Kind::Source => vec![connector("source"), print.into()],
            Kind::Sink => vec![source, connector("sink")],
            Kind::Key => vec![source, own("map"), print.into()],
            // It ends with the input.
            Kind::Window => {
                vec![source, own("window: { tumbling: 36500d, time: processing }\n  process"), print.into()]
            }
            verb => vec![source, own(&verb.to_string()), print.into()],
        };
        steps.extend(function.process.side_outputs.iter().map(|(name, _)| {
            json!({ "input": format!("test.{name}"), "sink": { "type": "print", "prefix": name } }).to_string()
        }));
        Ok(format!("name: test\ncheckpoint: false\nmodules: {{ m: m }}\nsteps:\n- {}", steps.join("\n- ")))
    }

    /// It reads the function's fields, and those of the key and the time.
    fn source(&self, function: &Signature) -> Value {
        let mut schema = written_schema(&function.input.schema());
        for (at, name) in self.key.iter().enumerate() {
            let ty = function.key.params.get(at).map_or(Type::Json, |param| param.ty());
            schema.entry(name).or_insert(written(&ty));
        }
        let mut source = json!({ "type": "file", "path": "-", "format": "json" });
        if let Some(field) = &self.time {
            schema.entry(field).or_insert(written(&Type::Timestamp));
            source["event_time"] = json!({ "field": field, "max_out_of_orderness": "0s" });
        }
        source["schema"] = schema.into();
        source
    }
}

/// A type as a job file has it.
fn written(ty: &Type) -> Value {
    match ty {
        Type::List(item) => json!([written(item)]),
        Type::Struct(schema) => written_schema(schema).into(),
        scalar => scalar.to_string().into(),
    }
}

fn written_schema(schema: &Schema) -> Map<String, Value> {
    schema.fields.iter().map(|field| (field.name.clone(), written(&field.ty))).collect()
}

/// Puts a pipe in the place of standard input, with each line's value, or its only field, as the field `value`. If the
/// value `is_json`, an object is that value.
fn wrap_bare_values(is_json: bool) -> std::io::Result<()> {
    let input = std::fs::File::from(rustix::io::dup(std::io::stdin())?);
    let (reader, mut writer) = std::io::pipe()?;
    rustix::stdio::dup2_stdin(&reader)?;
    std::thread::Builder::new().spawn(move || {
        std::io::BufReader::new(input).split(b'\n').try_for_each(|line| {
            let line = line?;
            let fields = serde_json::from_slice::<std::collections::BTreeMap<String, &RawValue>>(&line);
            let value = match fields.ok().filter(|_| !is_json) {
                Some(fields) if fields.len() == 1 => fields.into_values().next().map(|only| only.get().as_bytes()),
                Some(_) => None,
                None => Some(line.trim_ascii()).filter(|value| !value.is_empty()),
            };
            let record = value.map_or(line.clone(), |value| [b"{\"value\":", value, b"}"].concat());
            writer.write_all(&[&record[..], b"\n"].concat())
        })
    })?;
    Ok(())
}
