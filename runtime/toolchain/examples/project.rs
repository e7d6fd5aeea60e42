//! `new FOLDER LANGUAGE` or `build FOLDER`, without the rest of `weir`, which takes far longer to compile.

fn main() {
    let done = match &Vec::from_iter(std::env::args().skip(1))[..] {
        [verb, folder, language] if verb == "new" => weir_toolchain::create(folder.as_ref(), language),
        [verb, folder] if verb == "build" => weir_toolchain::ensure_built(folder.as_ref()).map(drop),
        _ => Err(weir_record::Report::invalid("expected `new FOLDER LANGUAGE` or `build FOLDER`")),
    };
    if let Err(report) = done {
        eprintln!("{report}");
        std::process::exit(2);
    }
}
