//! Python projects: a `pyproject.toml` beside `functions.py`. componentize-py imports that inside CPython for
//! WebAssembly, and the module is a snapshot of the interpreter afterwards.

mod leak;

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use weir_record::{Report, Result};

use crate::files::{self, cannot};
use crate::stamp::{Inputs, Started};
use crate::tools::{self, PYTHON};
use crate::{Compiled, Language, OWN_FOLDER, Recipe, embedded, hash, template};

const MANIFEST: &str = "pyproject.toml";
const SDK: &str = "sdk/python";

const COMPONENTIZE_PY: &str = "0.25.1";
/// The CPython inside that.
const GUEST_PYTHON: &str = "3.14";

const WORLD: &str = "package weir:python;

world guest {
  include weir:functions/functions@0.1.0;
  import wasi:http/outgoing-handler@0.2.12;
}
";

/// Prints the manifest's `[project]` as JSON.
const READ_MANIFEST: &str = "
import json, sys
if sys.version_info < (3, 11):
    sys.exit(f'it needs Python 3.11 or later, and python3 is {sys.version.split()[0]}')
import tomllib
try:
    print(json.dumps(tomllib.load(open(sys.argv[1], 'rb')).get('project', {}), default=str))
except (OSError, ValueError) as error:
    sys.exit(str(error))
";

pub const LANGUAGE: Language = Language { name: "python", manifest: MANIFEST, provide_sdk, recipe, compile };

#[derive(Deserialize)]
struct Manifest {
    name: String,
    #[serde(default)]
    dependencies: Vec<String>,
}

fn provide_sdk(project: &Path) -> Result<()> {
    embedded::write(SDK, &project.join(OWN_FOLDER).join(SDK))
}

fn recipe(project: &Path) -> Recipe {
    Recipe { sources: files::sources(project, &[".py"]), settings: hash(COMPONENTIZE_PY) }
}

fn compile(project: &Path, Recipe { sources, .. }: &Recipe, _: &Inputs) -> Result<Compiled> {
    let started = Started::now(project)?;
    let Manifest { name, dependencies } = manifest(&project.join(MANIFEST))?;
    if !["functions.py", "functions/__init__.py"].iter().any(|entry| project.join(entry).is_file()) {
        return Err(Report::invalid(format!("`{}` has no `functions.py`", project.display()))
            .help(format!("put it beside `{MANIFEST}`, with the functions in it or in files that it imports")));
    }
    let packages = install(project, &dependencies)?;

    // The build sees only copies of the sources, so nothing else can find its way into the module unnoticed.
    let own = project.join(OWN_FOLDER);
    let stage = tempfile::tempdir_in(&own).map_err(cannot("write in", &own))?;
    for source in sources {
        let copy = stage.path().join("project").join(source.strip_prefix(project).map_err(Report::internal)?);
        files::replace(&copy, &fs::read(source).map_err(cannot("read", source))?)?;
    }
    let mut component = componentize(stage.path(), &own.join(SDK), &packages)?;
    if !leak::mend(&mut component) {
        eprintln!(
            "warning: this build of componentize-py may leak memory, so that instances are replaced now and then"
        );
    }
    Ok(Compiled { name, component, inputs: started.inputs(sources.iter().cloned().chain([project.join(MANIFEST)])) })
}

fn manifest(path: &Path) -> Result<Manifest> {
    let unreadable = |why: &str| Report::invalid(format!("cannot read `{}`: {}", path.display(), why.trim()));
    let read = PYTHON.output(PYTHON.command().args(["-I", "-c", READ_MANIFEST]).arg(path), "read the manifest")?;
    if !read.status.success() {
        return Err(unreadable(&String::from_utf8_lossy(&read.stderr)));
    }
    let remedy = "its `[project]` needs a `name` of letters, digits, `-` and `_`, and may list `dependencies`";
    let table = serde_json::from_slice(&read.stdout).map_err(Report::internal)?;
    let manifest: Manifest =
        serde_json::from_value(table).map_err(|error| unreadable(&error.to_string()).help(remedy))?;
    if !template::is_name(&manifest.name) {
        return Err(unreadable(&format!("`{}` cannot name a project", manifest.name)).help(remedy));
    }
    Ok(manifest)
}

/// The folder with the project's dependencies, which are installed anew whenever their list changes.
fn install(project: &Path, dependencies: &[String]) -> Result<PathBuf> {
    let folder = project.join(OWN_FOLDER).join("packages");
    let (installed, wanted) = (folder.join(".installed"), format!("{GUEST_PYTHON} {dependencies:?}"));
    if fs::read_to_string(&installed).is_ok_and(|present| present == wanted) {
        return Ok(folder);
    } else if folder.exists() {
        fs::remove_dir_all(&folder).map_err(cannot("remove", &folder))?;
    }
    if !dependencies.is_empty() {
        eprintln!("installing {}", dependencies.join(", "));
        let mut pip = tools::pip_install(&folder);
        pip.args(["--platform=any", "--implementation=py", "--abi=none", "--python-version", GUEST_PYTHON]);
        pip.args(["--no-compile", "--no-warn-conflicts", "--"]).args(dependencies).current_dir(project);
        PYTHON.run(&mut pip, &format!("install the `dependencies` of `{MANIFEST}` with pip")).map_err(|report| {
            report.help(
                "a package with native code, such as NumPy, cannot run in a module, and pip then finds no distribution \
                 of it: use only packages with a pure wheel (`py3-none-any`)",
            )
        })?;
    }
    files::replace(&installed, wanted.as_bytes())?;
    Ok(folder)
}

/// The SDK's `_guest/app.py` relies on the order of the folders, and writes the complaint.
fn componentize(stage: &Path, sdk: &Path, packages: &Path) -> Result<Vec<u8>> {
    let tool = tools::from_pypi("componentize-py", COMPONENTIZE_PY)?;
    files::replace(&stage.join("wit/world.wit"), WORLD.as_bytes())?;
    for (path, text) in embedded::files("wit") {
        files::replace(&stage.join("wit/deps").join(path.file_name().unwrap_or_default()), text)?;
    }
    // Without an environment of its own, it would add the packages that are installed on this machine.
    files::create_parent(&stage.join("environment/lib/site-packages/none"))?;

    let mut command = PYTHON.command();
    command.args(["-c", "import componentize_py; componentize_py.script()"]).current_dir(stage);
    command.env("PYTHONPATH", tool).env("VIRTUAL_ENV", stage.join("environment")).env("RUST_BACKTRACE", "0");
    command.args(["-d", "wit", "-w", "guest", "componentize", "weir._guest.app", "-o", "module.wasm"]);
    for folder in [sdk, Path::new("project"), packages] {
        command.arg("-p").arg(folder);
    }
    let done = PYTHON.output(&mut command, "build the module")?;
    if let Ok(complaint) = fs::read_to_string(stage.join("project/.error")) {
        let (fault, remedy) = complaint.rsplit_once("\nhelp: ").map_or((&*complaint, None), |(a, b)| (a, Some(b)));
        let report = Report::invalid("the Python project cannot be built").detail(fault);
        return Err(remedy.into_iter().fold(report, Report::help));
    } else if !done.status.success() {
        let report = Report::invalid("componentize-py could not build the module");
        let messages = String::from_utf8_lossy(&done.stderr);
        let remedy = "top-level code runs during the build: do lengthy work, and all reaching out, in a class's `open`";
        return Err(report.detail(messages).help(remedy));
    }
    let module = stage.join("module.wasm");
    fs::read(&module).map_err(cannot("read", &module))
}
