//! C projects: a `c-project.json` beside the sources, which Zig's build of Clang compiles together with the SDK's.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Deserialize;
use weir_record::{Report, Result};

use crate::files::{self, cannot};
use crate::stamp::{Inputs, Started};
use crate::tools::{self, Prerequisite};
use crate::{Compiled, Language, OWN_FOLDER, Recipe, component, embedded, hash, template};

pub const LANGUAGE: Language = Language { name: "c", manifest: MANIFEST, provide_sdk, recipe, compile };

const MANIFEST: &str = "c-project.json";
const SDK: &str = ".weir/sdk/c";
const ZIG_VERSION: &str = "0.17.1";
const ZIG: Prerequisite = Prerequisite { program: "zig", remedy: "remove `tools` from Weir's cache, and build again" };

/// A project's own flags follow these, and so can undo them.
const FLAGS: &[&str] = &[
    "--target=wasm32-wasi",
    "-msimd128",
    "-O3",
    // Zig would turn `assert` off, and the C library would report it only in the log.
    "-UNDEBUG",
    "-D__assert_fail=weir_fail_assertion",
    // The SDK has the handlers, which name the line.
    "-fsanitize=signed-integer-overflow,integer-divide-by-zero,float-cast-overflow",
    "-fno-sanitize-recover=all",
    // A mistake in a macro's use is told by its first error.
    "-fmacro-backtrace-limit=1",
    "-ferror-limit=3",
];

const LINK_FLAGS: &[&str] = &["-mexec-model=reactor", "-Wl,-z,stack-size=1048576"];

const WORLD: &str = "package weir:c;
world c {
  import weir:functions/host@0.1.0;
  export weir:functions/module@0.1.0;
  export weir:functions/transform@0.1.0;
  export weir:functions/fold@0.1.0;
}";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifest {
    name: String,
    #[serde(default)]
    flags: Vec<String>,
    /// Files and folders. Without it, the project's folder.
    sources: Option<Vec<PathBuf>>,
}

impl Manifest {
    fn read(project: &Path) -> Result<Self> {
        let path = project.join(MANIFEST);
        let invalid = |fault: String| {
            Report::invalid(format!("`{}` is not valid: {fault}", path.display()))
                .help(r#"write it as in `{ "name": "word-count", "flags": ["-Wall"], "sources": ["src"] }`"#)
        };
        let text = fs::read(&path).map_err(cannot("read", &path))?;
        let manifest: Self = serde_json::from_slice(&text).map_err(|error| invalid(error.to_string()))?;
        if !template::is_name(&manifest.name) {
            return Err(invalid(format!("`{}` cannot name a project", manifest.name)));
        }
        Ok(manifest)
    }

    /// The files to compile, by the paths that errors are to show.
    fn sources(&self, project: &Path) -> Vec<PathBuf> {
        let named = self.sources.clone().unwrap_or_else(|| vec![PathBuf::new()]);
        named.iter().flat_map(|path| sources_at(project, path)).collect()
    }
}

/// A file, or those in a folder that are not tests.
fn sources_at(project: &Path, path: &Path) -> Vec<PathBuf> {
    let folder = project.join(path);
    if !folder.is_dir() {
        return vec![path.into()];
    }
    let found = files::sources(&folder, &[".c"]);
    let sources = found.iter().filter(|file| !file.to_string_lossy().ends_with("_test.c"));
    sources.map(|file| file.strip_prefix(project).unwrap_or(file).into()).collect()
}

fn provide_sdk(project: &Path) -> Result<()> {
    embedded::write("sdk/c", &project.join(SDK))
}

/// A new header may hide one that the last build found further along the search path.
fn recipe(project: &Path) -> Recipe {
    let sources = Manifest::read(project).map(|manifest| manifest.sources(project)).unwrap_or_default();
    Recipe { sources, settings: hash((ZIG_VERSION, FLAGS, LINK_FLAGS, files::sources(project, &[".h"]))) }
}

fn compile(project: &Path, recipe: &Recipe, _: &Inputs) -> Result<Compiled> {
    let started = Started::now(project)?;
    let manifest = Manifest::read(project)?;
    let sources = &recipe.sources;
    if sources.is_empty() {
        return Err(Report::invalid(format!("`{}` has no `.c` file to compile", project.display()))
            .help(format!("add one, or name its folder under `sources` in `{MANIFEST}`")));
    }
    let installed = tools::from_pypi("ziglang", ZIG_VERSION)?;
    let cc = || {
        let (mut cc, cache) = (Command::new(installed.join("ziglang").join(ZIG.program)), installed.join("cache"));
        cc.current_dir(project).env("ZIG_GLOBAL_CACHE_DIR", &cache).env("ZIG_LOCAL_CACHE_DIR", &cache);
        cc.arg("cc").args(FLAGS).args(["-I", SDK]).args(&manifest.flags);
        cc
    };

    let core = project.join(OWN_FOLDER).join("core.wasm");
    let mut link = cc();
    link.args(sources).args(sources_at(project, SDK.as_ref())).args(LINK_FLAGS).arg("-o").arg(&core);
    // Zig's own cache would not notice a header that hides another.
    link.arg(format!("-DWEIR_RECIPE={}", hash(recipe)));
    ZIG.run(&mut link, "compile the project")?;
    let core = fs::read(&core).map_err(cannot("read", &core))?;
    let component = component::wrap(without_debug_info(&core).unwrap_or(core), WORLD)?;

    let headers = sources.iter().map(|source| included(cc().arg(source))).collect::<Result<Vec<_>>>()?;
    let read = headers.into_iter().flatten().chain(sources.clone()).chain([MANIFEST.into()]);
    let inputs = started.inputs(read.map(|path| project.join(path)).filter(|path| !path.starts_with(&installed)));
    Ok(Compiled { name: manifest.name, component, inputs })
}

/// The files that a source includes, wherever they lie. Given several at once, Zig would not find its own headers.
fn included(cc: &mut Command) -> Result<Vec<PathBuf>> {
    let listed = ZIG.output(cc.args(["-E", "-H", "-w"]).stdout(Stdio::null()), "list the project's headers")?;
    let tree = String::from_utf8_lossy(&listed.stderr);
    if !listed.status.success() {
        return Err(Report::invalid("`zig` could not list the project's headers")
            .detail(tree)
            .help(format!("look at the `flags` in `{MANIFEST}`")));
    }
    // Each is indented by a dot for each level.
    Ok(tree.lines().filter_map(|line| Some(line.strip_prefix('.')?.split_once(' ')?.1.into())).collect())
}

/// A module without DWARF, which is most of its size and holds this machine's paths. Zig's own stripping would take the
/// names of functions too, which a trap shows.
fn without_debug_info(module: &[u8]) -> Option<Vec<u8>> {
    const CUSTOM_SECTION: u8 = 0;
    let (header, mut rest) = module.split_at_checked(8)?;
    let mut kept = header.to_vec();
    while let Some((&id, sized)) = rest.split_first() {
        let (contents, after) = split_sized(sized)?;
        if id != CUSTOM_SECTION || !split_sized(contents)?.0.starts_with(b".debug_") {
            kept.extend(&rest[..rest.len() - after.len()]);
        }
        rest = after;
    }
    Some(kept)
}

/// The bytes that follow their length in LEB128, and the rest.
fn split_sized(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (digits, rest) = bytes.split_at(bytes.iter().position(|byte| byte & 0x80 == 0)? + 1);
    rest.split_at_checked(digits.iter().rfold(0, |length, digit| length << 7 | usize::from(digit & 0x7f)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn project(manifest: &str, sources: &[&str]) -> tempfile::TempDir {
        let project = tempfile::tempdir().unwrap();
        files::replace(&project.path().join(MANIFEST), manifest.as_bytes()).unwrap();
        sources.iter().for_each(|name| files::replace(&project.path().join(name), b"").unwrap());
        project
    }

    #[test]
    fn the_sources_are_those_named_or_else_all_but_tests() {
        let sources = |manifest| {
            let project = project(manifest, &["a.c", "a.h", "a_test.c", "lib/b.c", "lib/demo.c", ".weir/sdk/c/text.c"]);
            Manifest::read(project.path()).unwrap().sources(project.path())
        };
        assert_eq!(sources(r#"{ "name": "a" }"#), ["a.c", "lib/b.c", "lib/demo.c"].map(PathBuf::from));
        assert_eq!(sources(r#"{ "name": "a", "sources": ["lib/b.c"] }"#), [PathBuf::from("lib/b.c")]);
    }

    #[test]
    fn a_new_source_or_header_changes_the_recipe() {
        let project = project(r#"{ "name": "a" }"#, &["a.c"]);
        for (name, matters) in [("b.c", true), ("lib/b.h", true), ("b_test.c", false)] {
            let before = hash(recipe(project.path()));
            files::replace(&project.path().join(name), b"").unwrap();
            assert_eq!(hash(recipe(project.path())) != before, matters, "{name}");
        }
    }

    #[test]
    fn a_faulty_manifest_is_refused_with_its_fault() {
        for (manifest, fault) in
            [("{}", "`name`"), (r#"{ "name": "a/b" }"#, "cannot name"), (r#"{ "name": "a", "flag": [] }"#, "`flag`")]
        {
            let shown = Manifest::read(project(manifest, &[]).path()).err().unwrap().to_string();
            assert!(shown.contains(fault), "{shown}");
        }
    }

    #[test]
    fn stripping_keeps_all_but_the_debug_sections() {
        let (header, code, names) = (&b"\0asm\x01\0\0\0"[..], &b"\x0a\x01\0"[..], &b"\0\x05\x04name"[..]);
        let debug = [&b"\0\x8c\x01\x0b.debug_info"[..], &[7; 128]].concat();
        assert_eq!(without_debug_info(&[header, code, &debug, names].concat()), Some([header, code, names].concat()));
    }
}
