//! What a client needs of a job file before it sends that to a server, which may have variables that the client lacks.

use std::cell::RefCell;
use std::collections::BTreeMap;

use weir_record::Result;

use crate::job::{default_name, read_modules};
use crate::{ModuleRef, yaml};

/// The parts of a job file, or of any other YAML or JSON, that matter to a client.
pub struct Outline {
    /// The job's name.
    pub name: String,
    /// Its modules.
    pub modules: Vec<ModuleRef>,
    /// Whether those two would be the same, whatever values the variables had that are not set.
    pub is_certain: bool,
    /// The variables that it uses, and that have a value.
    pub variables: BTreeMap<String, String>,
}

impl Outline {
    /// Takes the same as [`JobFile::parse`](crate::JobFile::parse), but leaves all other checks to the server.
    ///
    /// # Errors
    /// If it is not YAML.
    pub fn read(text: &str, file: &str, variables: &dyn Fn(&str) -> Option<String>) -> Result<Self> {
        let used = RefCell::new(BTreeMap::new());
        let noted = |name: &str| {
            Some(
                variables(name)
                    .inspect(|value| drop(used.borrow_mut().insert(name.into(), value.clone())))
                    .unwrap_or_default(),
            )
        };
        let root = yaml::read(text, file, &noted)?;
        let otherwise = yaml::read(text, file, &|name| variables(name).or(Some("?".into())))?;
        Ok(Self {
            is_certain: ["name", "modules"].into_iter().all(|key| root.peek(key) == otherwise.peek(key)),
            name: root.peek("name").and_then(|name| name.scalar()).map_or_else(|| default_name(file), String::from),
            modules: root.peek("modules").and_then(|modules| read_modules(modules).ok()).unwrap_or_default(),
            variables: used.into_inner(),
        })
    }
}
