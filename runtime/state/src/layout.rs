//! What a table stores.

use serde::{Deserialize, Serialize};
use weir_record::{Field, Schema, StateSignature, Type};

use crate::frozen::Section;

/// The kind of a table, with the types of what it keeps for each key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Layout {
    /// A [`crate::Table`] of such records.
    Table(Schema),
    /// [`crate::Timelines`] of such records.
    Timelines(Schema),
    /// A [`crate::UserState`] with these states.
    User(Vec<StateSignature>),
}

impl Layout {
    /// The types of a section's columns, after the keys'.
    pub(crate) fn columns(&self, section: Section) -> Vec<Type> {
        let (integers, record) = match (self, section) {
            (Self::Table(record), Section::Keys) => (1, &record.fields[..]),
            (Self::Timelines(_), Section::Keys) => (2, &[][..]),
            (Self::Timelines(record), Section::Entries) => (2, &record.fields[..]),
            (Self::User(_), Section::Keys) => (1, &[][..]),
            (Self::User(_), Section::Entries | Section::Timers) => return vec![Type::Int64, Type::Bytes],
            _ => (0, &[][..]),
        };
        std::iter::repeat_n(Type::Int64, integers).chain(record.iter().map(|field| field.ty.clone())).collect()
    }
}

/// The same fields, with a number after each name that an earlier field has.
pub(crate) fn with_unique_names(schema: &Schema) -> Schema {
    let mut unique = Schema::default();
    for Field { name, ty } in &schema.fields {
        let mut numbered = (2..).map(|number| format!("{name}_{number}"));
        let free = match unique.position(name) {
            Some(_) => numbered.find(|other| unique.position(other).or(schema.position(other)).is_none()),
            None => None,
        };
        unique.fields.push(Field { name: free.unwrap_or_else(|| name.clone()), ty: ty.clone() });
    }
    unique
}

#[cfg(test)]
mod tests {
    use weir_record::Type;

    use super::*;

    #[test]
    fn a_repeated_name_gets_a_number_that_no_other_has() {
        let unique = with_unique_names(&Schema::of(["a", "a", "a_2", "a"].map(|name| (name, Type::Bool))));
        assert_eq!(Vec::from_iter(unique.names()), ["a", "a_3", "a_2", "a_4"]);
    }
}
