//! Rust projects: a cargo package whose library is a `cdylib`.

mod cargo;
mod inputs;
mod package;
mod products;
mod sdk;
mod target;

use std::path::Path;

use weir_record::Result;

use self::cargo::Cargo;
use self::target::Target;
use crate::files::cannot;
use crate::stamp::{Inputs, Started};
use crate::{Compiled, Language, Recipe, hash};

const MANIFEST: &str = "Cargo.toml";

pub const LANGUAGE: Language =
    Language { name: "rust", manifest: MANIFEST, provide_sdk: sdk::provide, recipe, compile };

fn recipe(_: &Path) -> Recipe {
    Recipe { settings: hash(cargo::settings()), ..Recipe::default() }
}

fn compile(project: &Path, _: &Recipe, previous: &Inputs) -> Result<Compiled> {
    let target = Target::set_up(project)?;
    let cargo = Cargo { project, target };
    // This may write the lock file, which must not look like an edit during the build.
    cargo.fetch()?;

    let started = Started::now(project)?;
    let package = cargo.package()?;
    cargo.forget(&package, &inputs::in_doubt(&package.local, previous))?;
    let artifact = cargo.build(&package)?;
    let inputs = started.inputs(inputs::of(project, &package, &artifact)?);
    let component = target.component(std::fs::read(&artifact).map_err(cannot("read", &artifact))?)?;
    // Whether the module is valid is for the loader to say.
    let component = products::inlined(&component).unwrap_or(component);
    Ok(Compiled { name: package.name, component, inputs })
}
