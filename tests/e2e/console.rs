//! The console, in Chromium. The tests themselves are in `tests/console`.

use std::process::Command;

use crate::real_data::data;
use crate::server::harness::lend_compiled;
use crate::support::{Folder, kept, module, repo};

fn run(file: &str) {
    let (folder, mut node) = (Folder::new(), Command::new("node"));
    for (name, project) in [
        ("PROBES", "tests/guests/probes"),
        ("SHOP_V1", "guest-examples/shop/v1"),
        ("SHOP_V2", "guest-examples/shop/v2"),
    ] {
        lend_compiled(&folder, &module(project));
        node.env(name, module(project));
    }
    node.env("WEIR", env!("CARGO_BIN_EXE_weir")).env("WEIR_CACHE_DIR", kept("modules"));
    node.env("CHROMIUM", data("chromium/bin/chromium")).current_dir(folder.path(""));
    let ran = node.arg("--test-reporter=spec").arg(repo("tests/console").join(file)).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()));
}

#[test]
fn a_user_goes_from_upload_to_swap_and_back_by_mouse_and_by_keyboard() {
    run("journey.test.js");
}

#[test]
fn each_page_shows_what_is_wrong_fits_and_is_accessible() {
    run("pages.test.js");
}

#[test]
fn markup_stays_text_other_sites_stay_out_and_a_lost_server_is_shown() {
    run("safety.test.js");
}
