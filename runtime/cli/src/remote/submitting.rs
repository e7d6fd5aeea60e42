//! From files and arguments on this machine to a request: variables are looked up, and modules uploaded.

use std::collections::BTreeMap;
use std::path::Path;

use clap::Args;
use weir_plan::Outline;
use weir_record::{Report, Result, printable};
use weir_server::model::{Submission, Variable};

use super::client::Client;
use super::modules::upload;
use crate::job::{ConsentArguments, given_variables, parallelism_parser, read_text, variable};
use crate::tell;

#[derive(Args)]
pub struct SubmitArguments {
    /// Subtasks for each step that does not set its own [default: the job's, or 1]
    #[arg(short, long, value_name = "N", value_parser = parallelism_parser())]
    parallelism: Option<u16>,
    /// A value for ${K} in the job file; otherwise it comes from this command's environment
    #[arg(long = "var", value_name = "K=V")]
    pub variables: Vec<String>,
    /// Start from this savepoint
    #[arg(long, value_name = "ID")]
    from_savepoint: Option<String>,
    #[command(flatten)]
    consent: ConsentArguments,
}

/// Reads a job file or a `config`, with the variables that are `given` or in the environment.
pub fn outline(text: &str, file: &str, given: &[String]) -> Result<(Outline, BTreeMap<String, Variable>)> {
    let given = given_variables(given)?;
    let mut outline = Outline::read(text, file, &|name| variable(&given, name))?;
    let used = std::mem::take(&mut outline.variables).into_iter();
    Ok((outline, used.map(|(name, value)| (name, Variable::Text(value))).collect()))
}

/// If a target is a file or a project here, uploads it and gives its version on the server.
pub fn upload_if_local(client: &Client, base: &Path, target: &str) -> Result<Option<String>> {
    let path = base.join(target);
    let is_local = match weir_plan::is_job_name(target) {
        // A bare name is the server's, even if a folder of data happens to have it too.
        true => target.ends_with(".wasm") || weir_toolchain::is_project(&path),
        false => !target.contains(['@', ':']) || path.exists(),
    };
    if !is_local {
        return Ok(None);
    }
    let module = upload(client, &path, None)?;
    let pinned = format!("{}@{}", module.name, module.version);
    tell(printable(&format!("uploaded {} as {pinned}", path.display())));
    Ok(Some(pinned))
}

impl SubmitArguments {
    /// The job's name, and the request.
    pub fn submission(self, client: &Client, job: &Path, is_update: bool) -> Result<(String, Submission)> {
        let (path, text) = read_text(job)?;
        let file = path.display().to_string();
        let (outline, vars) = outline(&text, &file, &self.variables)?;
        if is_update && !outline.is_certain {
            return Err(Report::invalid("the job's `name` or `modules` has a variable that is not given")
                .at(&file)
                .help("give it with `--var`, even if it has a default: only the server knows its last value"));
        }
        let mut modules = BTreeMap::new();
        for module in outline.modules {
            let uploaded = upload_if_local(client, path.parent().unwrap_or(Path::new("")), &module.target);
            let in_job =
                |report: Report| report.within(format!("module `{}` cannot be used", module.alias)).at(&module.place);
            modules.extend(uploaded.map_err(in_job)?.map(|pinned| (module.alias, pinned)));
        }
        let (Self { parallelism, from_savepoint, consent, .. }, job, file) = (self, Some(text), Some(file));
        let (parallelism, ConsentArguments { drop_state, keys_unchanged, input_unchanged }) =
            (parallelism.map(usize::from), consent);
        let submission = Submission {
            job,
            file,
            vars,
            modules,
            parallelism,
            from_savepoint,
            drop_state,
            keys_unchanged,
            input_unchanged,
            dry_run: false,
        };
        Ok((outline.name, submission))
    }
}
