//! The copy of the Rust SDK inside `weir`, which projects depend on by path.

use std::fs;
use std::path::Path;

use weir_record::Result;

use super::MANIFEST;
use crate::embedded;

/// How the path of a dependency on the embedded SDK ends.
const PLACE: &str = ".weir/sdk/rust";

/// Writes the SDK wherever the project, or its workspace, expects it.
pub fn provide(project: &Path) -> Result<()> {
    for folder in project.ancestors() {
        let manifest = fs::read_to_string(folder.join(MANIFEST)).unwrap_or_default();
        if folder == project || manifest.contains("[workspace") {
            places(&manifest).try_for_each(|place| embedded::write("sdk/rust", &folder.join(place)))?;
        }
    }
    Ok(())
}

/// Cargo cannot be asked for these, since it refuses a manifest whose path dependency is missing.
fn places(manifest: &str) -> impl Iterator<Item = &str> {
    let lines = manifest.lines().filter(|line| !line.trim_start().starts_with('#'));
    let quoted = lines.flat_map(|line| line.split(['"', '\'']).skip(1).step_by(2));
    quoted.filter(|text| Path::new(text).ends_with(PLACE))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use super::*;
    use crate::files;

    const DEPENDENCY: &str = "weir-sdk = { path = \".weir/sdk/rust\" }";

    #[test]
    fn a_damaged_sdk_is_mended_and_its_sound_files_are_left_alone() {
        let project = tempfile::tempdir().unwrap();
        let sdk = project.path().join(PLACE);
        fs::write(project.path().join(MANIFEST), DEPENDENCY).unwrap();
        provide(project.path()).unwrap();
        let sound = || sdk.join("src/lib.rs").metadata().unwrap().ino();
        let before = sound();

        fs::write(sdk.join("wit/functions.wit"), "damaged").unwrap();
        fs::write(sdk.join("wit/old.wit"), "").unwrap();
        provide(project.path()).unwrap();
        assert!(fs::read_to_string(sdk.join("wit/functions.wit")).unwrap().contains("package weir:functions"));
        assert!(!sdk.join("wit/old.wit").exists());
        assert_eq!(sound(), before);
    }

    #[test]
    fn a_workspace_can_hold_the_sdk_for_its_members() {
        let workspace = tempfile::tempdir().unwrap();
        let member = workspace.path().join("member");
        fs::write(workspace.path().join(MANIFEST), format!("[workspace.dependencies]\n{DEPENDENCY}")).unwrap();
        files::replace(&member.join(MANIFEST), format!("# {DEPENDENCY}\nweir-sdk.workspace = true").as_bytes())
            .unwrap();
        provide(&member).unwrap();
        assert!(workspace.path().join(PLACE).join(MANIFEST).exists());
        assert!(!member.join(PLACE).exists());
    }
}
