//! From the command line to a checked plan: reads the job file, and builds and compiles its modules.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use clap::builder::RangedI64ValueParser;
use weir_control::Program;
use weir_plan::{JobFile, MAX_PARALLELISM, ModuleRef, PlanContext};
use weir_record::{Report, Result};
use weir_sandbox::{MAX_MODULE_BYTES, Module, Sandbox};

/// Above the job file's own limit even in UTF-16, so that the planner is the one to refuse it.
const MAX_JOB_BYTES: u64 = 40 << 20;

#[derive(Args)]
pub struct JobArguments {
    /// The job file, or a folder that holds a job.yaml
    job: PathBuf,
    /// Subtasks for each step that does not set its own [default: the job's, or the number of cores]
    #[arg(short, long, value_name = "N", value_parser = parallelism_parser())]
    parallelism: Option<u16>,
    /// A value for ${K} in the job file; otherwise it comes from the environment
    #[arg(long = "var", value_name = "K=V")]
    variables: Vec<String>,
    /// Where the job keeps its checkpoints and dead letters [default: .weir/NAME beside the job file]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
}

#[derive(Args)]
pub struct ConsentArguments {
    /// Go on without this step's stored state
    #[arg(long, value_name = "ID")]
    pub drop_state: Vec<String>,
    /// This step's key comes from other fields or other code, but each record gets the same key as before
    #[arg(long, value_name = "ID")]
    pub keys_unchanged: Vec<String>,
    /// This source's input has changed, but not in what has been read of it
    #[arg(long, value_name = "ID")]
    pub input_unchanged: Vec<String>,
}

/// A job that is ready to run.
pub struct Planned {
    pub program: Program,
    /// It has loaded the program's modules.
    pub sandbox: Arc<Sandbox>,
    /// The job file's.
    pub text: String,
}

pub fn parallelism_parser() -> RangedI64ValueParser<u16> {
    clap::value_parser!(u16).range(1..=MAX_PARALLELISM as i64)
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// A variable's value: the one that is `given`, or else the environment's.
pub fn variable(given: &BTreeMap<String, String>, name: &str) -> Option<String> {
    given.get(name).cloned().or_else(|| std::env::var(name).ok())
}

/// The values of `--var`.
pub fn given_variables(pairs: &[String]) -> Result<BTreeMap<String, String>> {
    // The argument is not shown, since it may be a secret that lacks only its name.
    let malformed = || Report::invalid("a `--var` has no `=`").help("write it like `--var NAME=value`");
    pairs
        .iter()
        .map(|pair| pair.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or_else(malformed))
        .collect()
}

/// A job file's path and text. A folder stands for its `job.yaml`.
pub fn read_text(job: &Path) -> Result<(PathBuf, String)> {
    let path = if job.is_dir() { job.join("job.yaml") } else { job.into() };
    let bytes = read(&path, MAX_JOB_BYTES)?;
    let (text, _, is_garbled) = encoding_rs::UTF_8.decode(&bytes);
    if is_garbled {
        let line = text.split('\u{fffd}').next().unwrap_or_default().split('\n').count();
        let report = Report::invalid("the job file is not UTF-8").help("save it as UTF-8");
        return Err(report.at(format!("{}:{line}", path.display())));
    }
    Ok((path, text.into()))
}

impl JobArguments {
    pub fn plan(&self) -> Result<Planned> {
        let ((path, text), given) = (read_text(&self.job)?, given_variables(&self.variables)?);
        let job = JobFile::parse(&text, &path.display().to_string(), &|name| variable(&given, name))?;

        let (base, sandbox) = (path.parent().unwrap_or(Path::new("")), sandbox()?);
        let resolved = job.modules().iter().map(|module| resolve(&sandbox, base, module));
        let (modules, bytes): (Vec<_>, Vec<_>) = resolved.collect::<Result<_>>()?;
        let bytes = BTreeMap::from_iter(modules.iter().map(|module| module.digest.clone()).zip(bytes));
        let bytes = move |digest: &str| bytes.get(digest).cloned().ok_or_else(|| Report::internal("a module is gone"));
        let state_dir = self.state_dir.clone().unwrap_or_else(|| base.join(".weir").join(job.name()));
        let parallelism = self.parallelism.map(usize::from);
        let context = PlanContext {
            base,
            fence: Default::default(),
            state_dir: &state_dir,
            modules,
            parallelism,
            default_parallelism: cores().min(MAX_PARALLELISM),
        };
        Ok(Planned {
            program: Program { plan: job.plan(&context)?, modules: Arc::new(bytes), revision: None },
            sandbox,
            text,
        })
    }
}

pub fn given_token() -> Option<String> {
    std::env::var("WEIR_TOKEN").ok().filter(|token| !token.is_empty())
}

pub fn sandbox() -> Result<Arc<Sandbox>> {
    Sandbox::new(weir_storage::cache_folder().as_deref()).map(Arc::new)
}

/// A module's file. A folder is a project, which is built if it has changed.
pub fn built(path: &Path) -> Result<PathBuf> {
    if path.is_dir() { weir_toolchain::ensure_built(path) } else { Ok(path.into()) }
}

/// A module, and its bytes.
pub fn load(sandbox: &Sandbox, path: &Path) -> Result<(Module, Vec<u8>)> {
    let bytes = read(path, MAX_MODULE_BYTES)?;
    Ok((sandbox.load(&bytes)?, bytes))
}

fn resolve(
    sandbox: &Sandbox,
    base: &Path,
    ModuleRef { alias, target, place, .. }: &ModuleRef,
) -> Result<(weir_plan::Module, Vec<u8>)> {
    let module = built(&base.join(target)).and_then(|path| load(sandbox, &path));
    let (module, bytes) =
        module.map_err(|report| report.within(format!("module `{alias}` cannot be used")).at(place))?;
    let (digest, functions) = (module.digest().into(), module.functions().to_vec());
    Ok((weir_plan::Module { alias: alias.clone(), digest, functions }, bytes))
}

/// A file's bytes, or one more than `most` of them.
pub fn read(path: &Path, most: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(most + 1).read_to_end(&mut bytes)).map_err(|error| {
        Report::invalid(format!("cannot read {}: {error}", path.display()))
            .help("check the path, and the right to read it")
    })?;
    Ok(bytes)
}
