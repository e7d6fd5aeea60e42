//! Makes a component of a core module, for the languages whose compilers stop at that.

use std::path::Path;

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use weir_record::{Report, Result};
use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::{Resolve, SourceMap};

use crate::embedded;

/// `core` is a reactor for WASI preview 1. `world` is the text of a WIT package with one world, which may name Weir's
/// interfaces and WASI's.
pub fn wrap(mut core: Vec<u8>, world: &str) -> Result<Vec<u8>> {
    let parse = |path: &Path, text: &[u8]| {
        let mut sources = SourceMap::new();
        sources.push(path, String::from_utf8_lossy(text));
        sources.parse().map_err(|(_, error)| Report::internal(error))
    };
    let known = embedded::files("wit").into_iter().map(|(path, text)| parse(path, text)).collect::<Result<_>>()?;
    let mut resolve = Resolve::default();
    let package = resolve.push_groups(parse(Path::new("world.wit"), world.as_bytes())?, known);
    let world = resolve.select_world(&[package.map_err(Report::internal)?], None).map_err(Report::internal)?;
    wit_component::embed_component_metadata(&mut core, &resolve, world, StringEncoding::UTF8)
        .and_then(|()| ComponentEncoder::default().module(&core))
        .and_then(|it| it.adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER))
        .and_then(|it| it.validate(true).encode())
        .map_err(|error| {
            Report::invalid("what was compiled does not make a component")
                .detail(format!("{error:#}"))
                .help("define the functions with the SDK, and call none that is defined nowhere")
        })
}
