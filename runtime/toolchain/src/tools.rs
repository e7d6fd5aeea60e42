//! The programs that a language needs. Each is pinned, and installed into Weir's cache when it is first used.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{fs, io};

use weir_record::{Report, Result};

use crate::files::{self, cannot};

/// A program that the user has to bring.
pub struct Prerequisite {
    pub program: &'static str,
    /// How to get it.
    pub remedy: &'static str,
}

pub const PYTHON: Prerequisite = Prerequisite {
    program: "python3",
    remedy: "install Python 3.11 or later with pip, as with `apt install python3-pip`",
};

impl Prerequisite {
    pub fn command(&self) -> Command {
        Command::new(self.program)
    }

    /// Runs it, or a tool that depends on it, with all output on stderr. `task` follows "could not".
    pub fn run(&self, command: &mut Command, task: &str) -> Result<()> {
        self.ask(command.stdout(io::stderr()), task).map(drop)
    }

    /// As [`Self::run`], but gives what it prints on stdout.
    pub fn ask(&self, command: &mut Command, task: &str) -> Result<String> {
        let output = self.output(command.stderr(Stdio::inherit()), task)?;
        if !output.status.success() {
            let program = program_of(command);
            return Err(Report::invalid(format!("`{program}` could not {task}")).help("its messages are above"));
        }
        Ok(String::from_utf8_lossy(&output.stdout).trim().into())
    }

    /// Gives its status and all that it prints. It fails only if the program does not start.
    pub fn output(&self, command: &mut Command, task: &str) -> Result<Output> {
        command.stdin(Stdio::null()).output().map_err(|error| {
            Report::invalid(format!("cannot run `{}` to {task}: {error}", program_of(command))).help(self.remedy)
        })
    }
}

fn program_of(command: &Command) -> impl Display {
    Path::new(command.get_program()).file_name().unwrap_or_default().display()
}

/// The folder of a tool, whose `name` has its version. Unless it is there, `install` gets it, in that folder.
pub fn provide(name: &str, install: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let homeless = || Report::invalid("there is no folder to keep tools in").help("set `WEIR_CACHE_DIR` or `HOME`");
    let tools = weir_storage::cache_folder().ok_or_else(homeless)?.join("tools");
    let tools = std::path::absolute(&tools).map_err(cannot("find", &tools))?;
    let (folder, _turn) = (tools.join(name), files::lock(&tools.join(format!("{name}.lock")))?);
    // Installed programs hold their own paths, so the folder cannot be renamed once it is whole.
    let whole = folder.join(".installed");
    if !whole.exists() {
        eprintln!("installing {name} into {}", tools.display());
        if folder.exists() {
            fs::remove_dir_all(&folder).map_err(cannot("remove", &folder))?;
        }
        files::create_parent(&whole)?;
        install(&folder)?;
        files::replace(&whole, b"")?;
    }
    Ok(folder)
}

/// The folder of a tool from PyPI, as `pip install --target` lays it out.
pub fn from_pypi(package: &str, version: &str) -> Result<PathBuf> {
    provide(&format!("{package}-{version}"), |folder| {
        let mut pip = pip_install(folder);
        PYTHON.run(pip.arg(format!("{package}=={version}")), &format!("install {package} with pip"))
    })
}

/// A command that lacks only what to install into `folder`.
pub fn pip_install(folder: &Path) -> Command {
    let mut pip = PYTHON.command();
    pip.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--only-binary=:all:", "--target"]);
    pip.arg(folder).env("PIP_ROOT_USER_ACTION", "ignore");
    pip
}
