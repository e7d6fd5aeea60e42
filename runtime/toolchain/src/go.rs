//! Go projects: a module whose root is a `main` package, compiled by the user's own Go.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use glob::Pattern;
use weir_record::{Report, Result};

use crate::files::{self, cannot};
use crate::stamp::{Inputs, Started};
use crate::tools::Prerequisite;
use crate::{Compiled, Language, OWN_FOLDER, Recipe, component, embedded, hash};

pub const LANGUAGE: Language = Language { name: "go", manifest: MANIFEST, provide_sdk, recipe, compile };

const GO: Prerequisite = Prerequisite {
    program: "go",
    remedy: "install Go 1.24 or later, as with `apt install golang-go` or from https://go.dev/dl",
};

/// The first that can export a function from WebAssembly.
const LEAST_MINOR_VERSION: u32 = 24;

const MANIFEST: &str = "go.mod";

/// A module imports only those of these that it calls.
const WORLD: &str = "package weir:go;

world module {
  include weir:functions/functions@0.1.0;
  import wasi:clocks/monotonic-clock@0.2.12;
  import wasi:http/outgoing-handler@0.2.12;
  import wasi:sockets/instance-network@0.2.12;
  import wasi:sockets/ip-name-lookup@0.2.12;
  import wasi:sockets/tcp-create-socket@0.2.12;
}";

/// For `go list`: a line for each package that is neither Go's own nor a download, with tabs between its module's
/// manifest, its folder, and the patterns that it embeds.
const LOCAL_PACKAGES: &str = "{{with .Module}}{{if or .Main (and .Replace (not .Replace.Version))}}\
    {{.GoMod}}\t{{$.Dir}}{{range $.EmbedPatterns}}\t{{.}}{{end}}{{end}}{{end}}";

fn provide_sdk(project: &Path) -> Result<()> {
    embedded::write("sdk/go", &project.join(OWN_FOLDER).join("sdk/go"))
}

fn recipe(project: &Path) -> Recipe {
    let settings = ["GOFLAGS", "GOEXPERIMENT", "GOWASM", "GOWORK"].map(env::var_os);
    // A module above the project may be one that it replaces a dependency with.
    let outermost = project.ancestors().filter(|folder| folder.join(MANIFEST).exists()).last();
    Recipe { sources: sources(outermost.unwrap_or(project)), settings: hash(settings) }
}

fn sources(folder: &Path) -> Vec<PathBuf> {
    let mut sources = files::sources(folder, &[".go", ".s"]);
    sources.retain(|path| !path.as_os_str().as_encoded_bytes().ends_with(b"_test.go"));
    sources
}

fn compile(project: &Path, _: &Recipe, _: &Inputs) -> Result<Compiled> {
    check_version(project)?;
    let started = Started::now(project)?;
    let name = name(project)?;
    let core = project.join(OWN_FOLDER).join("core.wasm");
    // The SDK links to the runtime's `sbrk`, and to the list of folders in `syscall`.
    let flags = ["-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-ldflags=-checklinkname=0", "-o"];
    GO.run(go(project).arg("build").args(flags).arg(&core), "compile the project")?;

    let listed = GO.ask(go(project).args(["list", "-deps", "-f", LOCAL_PACKAGES]), "list the project's files")?;
    let (mut paths, mut patterns) = (Vec::from(["go.sum", "vendor"].map(|name| project.join(name))), Vec::new());
    paths.extend(project.ancestors().map(|folder| folder.join("go.work")));
    for package in listed.lines() {
        if let [manifest, folder, ref embeds @ ..] = Vec::from_iter(package.split('\t'))[..] {
            paths.extend(to_watch(folder.into(), project).into_iter().chain([manifest.into()]));
            patterns.extend(embeds.iter().map(|pattern| as_glob(folder, pattern)));
        }
    }
    let component = component::wrap(fs::read(&core).map_err(cannot("read", &core))?, WORLD)?;
    Ok(Compiled { name, component, inputs: started.inputs_with_patterns(paths, patterns) })
}

/// What stands for a package's folder. One that the build writes to cannot, and the recipe notices new sources there.
fn to_watch(folder: PathBuf, project: &Path) -> Vec<PathBuf> {
    if folder.starts_with(project) || project.starts_with(&folder) { sources(&folder) } else { vec![folder] }
}

/// A pattern of `//go:embed`, as the crate `glob` writes it.
fn as_glob(folder: &str, pattern: &str) -> String {
    let mut glob = Pattern::escape(folder) + "/";
    let mut letters = pattern.strip_prefix("all:").unwrap_or(pattern).chars();
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => glob += &Pattern::escape(&String::from_iter(letters.next())),
            '^' if glob.ends_with('[') => glob.push('!'),
            '*' if glob.ends_with('*') => {}
            _ => glob.push(letter),
        }
    }
    glob
}

fn go(project: &Path) -> Command {
    let mut go = GO.command();
    go.current_dir(project).env("GOOS", "wasip1").env("GOARCH", "wasm");
    go
}

fn check_version(project: &Path) -> Result<()> {
    let version = GO.ask(GO.command().current_dir(project).args(["env", "GOVERSION"]), "start the build")?;
    if minor_version(&version).is_some_and(|minor| minor < LEAST_MINOR_VERSION) {
        return Err(Report::invalid(format!("{version} is too old to compile a module")).help(GO.remedy));
    }
    Ok(())
}

fn minor_version(version: &str) -> Option<u32> {
    version.strip_prefix("go1.")?.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}

/// The name that `go build` would give the program.
fn name(project: &Path) -> Result<String> {
    let described =
        GO.ask(go(project).args(["list", "-f", "{{.Name}} {{.ImportPath}}"]), "find the project's package")?;
    let not_main = || {
        Report::invalid(format!("the Go files in `{}` are not a `main` package", project.display()))
            .help("start them with `package main`, and add an empty `func main() {}`")
    };
    Ok(program_name(described.strip_prefix("main ").ok_or_else(not_main)?).into())
}

fn program_name(import_path: &str) -> &str {
    let is_version = |part: &str| part.strip_prefix('v').is_some_and(|number| number.parse::<u32>().is_ok());
    let mut parts = import_path.rsplit('/');
    match (parts.next(), parts.next()) {
        (Some(last), Some(before)) if is_version(last) && before != "example" => before,
        (last, _) => last.unwrap_or(import_path),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_is_named_by_its_path_without_a_major_version() {
        let paths = ["words", "example/word-count", "example.com/team/words/v2", "example/v2"];
        assert_eq!(paths.map(program_name), ["words", "word-count", "words", "v2"]);
    }

    #[test]
    fn a_pattern_keeps_its_meaning_as_a_glob() {
        let globs = ["all:static", "[^a]?.txt", r"a\[**"].map(|pattern| as_glob("/my[1]", pattern));
        assert_eq!(globs, ["/my[[]1[]]/static", "/my[[]1[]]/[!a]?.txt", "/my[[]1[]]/a[[]*"]);
    }

    #[test]
    fn a_new_file_is_built_in_only_if_a_pattern_embeds_it() {
        let folder = tempfile::tempdir().unwrap();
        let project = folder.path().join("lists");
        let write = |name: &str, text: &str| files::replace(&project.join(name), text.as_bytes()).unwrap();
        let is_current = || crate::current_module(&project).is_some();
        crate::create(&project, "go").unwrap();
        write("lists.go", "package main\nimport \"embed\"\n//go:embed *.list static\nvar lists embed.FS\n");
        write("first.list", "");
        write("static/deep/first", "");
        crate::build(&project).unwrap();

        write("notes.md", "");
        assert!(is_current());
        write("second.list", "");
        assert!(!is_current());
        fs::remove_file(project.join("second.list")).unwrap();
        assert!(is_current());
        write("static/second", "");
        assert!(!is_current());
    }

    #[test]
    fn releases_and_candidates_have_a_minor_version() {
        assert_eq!(["go1.23.4", "go1.25rc1", "devel"].map(minor_version), [Some(23), Some(25), None]);
    }
}
