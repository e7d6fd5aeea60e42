//! Gathers in `OUT_DIR` what `weir` embeds: the SDKs without what working on them has left, the templates, and WASI's WIT.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const LEFT_OUT: [&str; 4] = ["target", "Cargo.lock", "node_modules", "__pycache__"];

fn main() -> io::Result<()> {
    let staged = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("embedded");
    if staged.exists() {
        fs::remove_dir_all(&staged)?;
    }
    fs::create_dir(&staged)?;
    let mut hasher = DefaultHasher::new();
    hash_files(Path::new("src"), &mut hasher)?;
    println!("cargo::rerun-if-changed=src\ncargo::rustc-env=SOURCE_HASH={}", hasher.finish());
    copy(Path::new("../../sdk"), &staged.join("sdk"))?;
    copy(Path::new("templates"), &staged.join("templates"))?;
    copy(Path::new("../../wit"), &staged.join("wit"))?;
    copy(&wasi_wit()?, &staged.join("wit/deps"))
}

/// Two builds of one version of Weir may differ in how they make a module.
fn hash_files(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if !path.is_dir() {
        return fs::read(path).map(|contents| contents.hash(hasher));
    }
    let entries: BTreeSet<_> = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
    entries.iter().try_for_each(|entry| hash_files(entry, hasher))
}

/// The WIT of the very WASI that the sandbox offers, which comes with that dependency's source.
fn wasi_wit() -> io::Result<PathBuf> {
    let variable = |name| env::var_os(name).expect("cargo sets it");
    let mut cargo = Command::new(variable("CARGO"));
    let output =
        cargo.args(["metadata", "--format-version=1", "--filter-platform"]).arg(variable("TARGET")).output()?;
    if !output.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&output.stderr)));
    }
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let manifest = packages.find(|it| it["name"] == "wasmtime-wasi-http").and_then(|it| it["manifest_path"].as_str());
    Ok(Path::new(manifest.expect("the sandbox depends on it")).with_file_name("wit").join("deps"))
}

/// Follows links, so the copy holds the WIT files themselves.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    println!("cargo::rerun-if-changed={}", from.display());
    if !from.is_dir() {
        return fs::copy(from, to).map(drop);
    }
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        if !LEFT_OUT.iter().any(|left_out| name == *left_out) && !name.as_encoded_bytes().starts_with(b".") {
            copy(&from.join(&name), &to.join(&name))?;
        }
    }
    Ok(())
}
