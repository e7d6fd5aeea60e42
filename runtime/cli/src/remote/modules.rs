//! `weir module`.

use std::path::{Path, PathBuf};

use clap::Subcommand;
use ureq::http::Method;
use weir_record::Result;
use weir_sandbox::MAX_MODULE_BYTES;
use weir_server::model::Module;

use super::client::{Client, route};
use super::showing;
use crate::job::{built, read};

#[derive(Subcommand)]
pub enum ModuleCommand {
    /// Upload a module, or a project that is built first. New bytes get the next version
    Upload {
        /// The .wasm file, or the project's folder
        #[arg(default_value = ".")]
        path: PathBuf,
        /// Its name on the server [default: that of the file]
        #[arg(long)]
        name: Option<String>,
    },
    /// List every version of every module
    List,
    /// Show a module's functions
    Show {
        /// NAME for its newest version, or NAME@VERSION
        module: String,
    },
    /// Delete a module that no job needs
    Delete {
        /// NAME for all its versions, or NAME@VERSION
        module: String,
    },
}

impl ModuleCommand {
    pub fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::Upload { path, name } => client.print(&upload(client, &path, name.as_deref())?, showing::module),
            Self::List => client.print(&client.get::<Vec<Module>>("/v1/modules")?, |all| showing::modules(all)),
            Self::Show { module } => client.print(&client.get(&route("/v1/modules/{}", &[&module]))?, showing::module),
            Self::Delete { module } => {
                client.delete(&route("/v1/modules/{}", &[&module]))?;
                client.print(&serde_json::json!({ "deleted": module }), |_| vec![format!("deleted {module}")])
            }
        }
    }
}

pub fn upload(client: &Client, path: &Path, name: Option<&str>) -> Result<Module> {
    let file = built(path)?;
    let stem = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let own =
        if weir_plan::is_job_name(&stem) { stem } else { weir_plan::folder_name(&stem).unwrap_or("module".into()) };
    let path = route("/v1/modules/{}", &[name.unwrap_or(&own)]);
    client.send(Method::PUT, &path, "application/wasm", &read(&file, MAX_MODULE_BYTES)?)
}
