//! JavaScript and TypeScript projects: an npm package, which `sdk/js/build` bundles and puts into a JavaScript engine.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;
use serde::de::IgnoredAny;
use weir_record::{Report, Result};

use crate::files::{self, cannot};
use crate::stamp::{Inputs, Started};
use crate::tools::{self, Prerequisite};
use crate::{Compiled, Language, OWN_FOLDER, Recipe, embedded, hash};

const MANIFEST: &str = "package.json";
const SDK_PACKAGE: &str = "weir-sdk";
const BUILDER: &str = "sdk/js/build";

/// Where the functions are, unless `main` says.
const MAIN_FILES: [&str; 4] = ["index.js", "index.ts", "src/index.js", "src/index.ts"];

/// A new file of these kinds can change what an import means.
const SOURCE_ENDINGS: &[&str] = &[".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", "config.json"];

const REMEDY: &str = "install Node.js 20 or later with npm, as with `apt install nodejs npm`";
const NODE: Prerequisite = Prerequisite { program: "node", remedy: REMEDY };
const NPM: Prerequisite = Prerequisite { program: "npm", remedy: REMEDY };

pub const LANGUAGE: Language = Language { name: "js", manifest: MANIFEST, provide_sdk, recipe, compile };

#[derive(Deserialize)]
struct Manifest {
    name: Option<String>,
    main: Option<PathBuf>,
    #[serde(default)]
    dependencies: BTreeMap<String, IgnoredAny>,
}

impl Manifest {
    fn read(project: &Path) -> Result<Self> {
        let path = project.join(MANIFEST);
        serde_json::from_slice(&fs::read(&path).map_err(cannot("read", &path))?)
            .map_err(|error| Report::invalid(format!("`{}` is not valid: {error}", path.display())))
    }

    /// The package's name without its scope, or else the folder's.
    fn module_name(&self, project: &Path) -> String {
        let named = self.name.as_ref().and_then(|name| Path::new(name).file_name());
        named.or(project.file_name()).unwrap_or_default().to_string_lossy().into_owned()
    }

    fn main_file(&self, project: &Path) -> Result<PathBuf> {
        let candidates = self.main.clone().map_or_else(|| MAIN_FILES.map(PathBuf::from).into(), |main| vec![main]);
        candidates.iter().map(|file| project.join(file)).find(|path| path.is_file()).ok_or_else(|| {
            Report::invalid(format!("`{}` has no `{}`", project.display(), candidates[0].display()))
                .help(format!("set `main` in its {MANIFEST} to the file that exports your functions"))
        })
    }

    fn lacks_a_dependency(&self, project: &Path) -> bool {
        let is_installed = |name: &String| project.ancestors().any(|it| it.join("node_modules").join(name).exists());
        !self.dependencies.keys().all(is_installed)
    }
}

/// Also links it as `npm install` would, so that a project with no other dependency needs no such step.
fn provide_sdk(project: &Path) -> Result<()> {
    let place = Path::new(OWN_FOLDER).join("sdk/js");
    // `node --test` would find the SDK's own tests.
    for folder in ["src", "types"] {
        embedded::write(&format!("sdk/js/{folder}"), &project.join(&place).join(folder))?;
    }
    let mut manifests = embedded::files("sdk/js").into_iter().filter(|(path, _)| *path == Path::new(MANIFEST));
    manifests.try_for_each(|(path, contents)| files::replace(&project.join(&place).join(path), contents))?;
    let link = project.join("node_modules").join(SDK_PACKAGE);
    if link.symlink_metadata().is_ok() {
        return Ok(());
    }
    files::create_parent(&link)?;
    symlink(Path::new("..").join(place), &link).map_err(cannot("create", &link))
}

fn recipe(project: &Path) -> Recipe {
    Recipe { sources: files::sources(project, SOURCE_ENDINGS), ..Recipe::default() }
}

fn compile(project: &Path, _: &Recipe, _: &Inputs) -> Result<Compiled> {
    let manifest = Manifest::read(project)?;
    let (main, builder) = (manifest.main_file(project)?, builder()?);
    if manifest.lacks_a_dependency(project) {
        NPM.run(&mut npm("install", project), "install the project's dependencies")?;
    }

    let started = Started::now(project)?;
    let own = project.join(OWN_FOLDER);
    let scratch = tempfile::tempdir_in(&own).map_err(cannot("write in", &own))?;
    let (scratch, wit) = (scratch.path(), scratch.path().join("wit"));
    embedded::write("wit/deps", &wit.join("deps"))?;
    for (path, contents) in embedded::files("wit").into_iter().filter(|(path, _)| !path.starts_with("deps")) {
        files::replace(&wit.join("deps").join(path), contents)?;
    }
    fs::copy(builder.join("world.wit"), wit.join("world.wit")).map_err(cannot("write in", &wit))?;

    let mut node = NODE.command();
    // componentize-js shows the engine its working folder.
    node.current_dir(scratch).arg(builder.join("main.js")).args([project, &main, &wit, scratch]);
    NODE.run(&mut node, &format!("build `{}`", project.display()))?;

    let read = |name| fs::read(scratch.join(name)).map_err(cannot("read", &scratch.join(name)));
    let bundled = serde_json::from_slice(&read("inputs.json")?).map_err(Report::internal)?;
    let inputs = started.inputs(with_manifests(project, bundled));
    Ok(Compiled { name: manifest.module_name(project), component: read("module.wasm")?, inputs })
}

/// The folder of the build script, with the packages that its lock file pins.
fn builder() -> Result<PathBuf> {
    tools::provide(&format!("js-builder-{:016x}", hash(embedded::files(BUILDER))), |folder| {
        embedded::write(BUILDER, folder)?;
        NPM.run(npm("ci", folder).arg("--loglevel=error"), "install esbuild and componentize-js")
    })
}

/// Packages with install scripts have native parts, which no module can use.
fn npm(verb: &str, folder: &Path) -> Command {
    let mut npm = NPM.command();
    npm.current_dir(folder).args([verb, "--ignore-scripts", "--no-audit", "--no-fund"]);
    npm
}

/// The files, and those that decide how they are found and compiled.
fn with_manifests(project: &Path, bundled: Vec<PathBuf>) -> BTreeSet<PathBuf> {
    let folders = bundled.iter().flat_map(|file| file.ancestors().skip(1)).chain([project]).collect::<BTreeSet<_>>();
    let beside = |folder: &Path| [MANIFEST, "tsconfig.json", "jsconfig.json"].map(|name| folder.join(name));
    // A `tsconfig.json` may extend others.
    let mut extended = files::sources(project, &[".json"]);
    extended.retain(|file| file.file_name().is_some_and(|name| name.to_string_lossy().contains("config")));
    folders.into_iter().flat_map(beside).chain(bundled.iter().cloned()).chain(extended).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn project_with(manifest: &str, files: &[&str]) -> (tempfile::TempDir, Manifest) {
        let project = tempfile::tempdir().unwrap();
        fs::write(project.path().join(MANIFEST), manifest).unwrap();
        files.iter().for_each(|name| files::replace(&project.path().join(name), b"").unwrap());
        let manifest = Manifest::read(project.path()).unwrap();
        (project, manifest)
    }

    #[test]
    fn a_scope_is_no_part_of_the_module_name() {
        let (project, manifest) = project_with(r#"{ "name": "@shop/totals" }"#, &[]);
        assert_eq!(manifest.module_name(project.path()), "totals");
    }

    #[test]
    fn a_main_file_that_is_named_must_exist() {
        let (project, manifest) = project_with("{}", &["src/index.ts"]);
        assert_eq!(manifest.main_file(project.path()).unwrap(), project.path().join("src/index.ts"));
        let (project, manifest) = project_with(r#"{ "main": "words.js" }"#, &["index.js"]);
        assert!(manifest.main_file(project.path()).unwrap_err().to_string().contains("has no `words.js`"));
    }

    #[test]
    fn the_sdk_alone_needs_no_install() {
        let (project, manifest) = project_with(r#"{ "dependencies": { "weir-sdk": "file:.weir/sdk/js" } }"#, &[]);
        assert!(manifest.lacks_a_dependency(project.path()));
        provide_sdk(project.path()).unwrap();
        assert!(!manifest.lacks_a_dependency(project.path()));
    }
}
