//! The two kinds of database, and how each spells a name.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};
use weir_options::Node;
use weir_record::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Dialect {
    Postgres,
    /// MariaDB too.
    MySql,
}

impl Dialect {
    pub fn pick<T>(self, postgres: T, mysql: T) -> T {
        if self == Self::Postgres { postgres } else { mysql }
    }

    pub fn quote(self, name: &str) -> String {
        let quote = self.pick("\"", "`");
        format!("{quote}{}{quote}", name.replace(quote, &quote.repeat(2)))
    }
}

/// A table, exactly as the database's catalog spells it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableName {
    pub schema: Option<String>,
    pub name: String,
}

impl TableName {
    pub fn parse(node: &Node) -> Result<Self> {
        Self::split(node.text()?).ok_or_else(|| {
            node.expected(
                "a table's name",
                "`totals` or `shop.totals`, with double quotes around a part that has a dot",
            )
        })
    }

    fn split(text: &str) -> Option<Self> {
        match first_part(text).filter(|_| !text.contains('\0'))? {
            (name, "") => Some(Self { schema: None, name }),
            (schema, rest) => match first_part(rest.strip_prefix('.')?)? {
                (name, "") => Some(Self { schema: Some(schema), name }),
                _ => None,
            },
        }
    }

    pub fn quoted(&self, dialect: Dialect) -> String {
        Vec::from_iter(self.schema.iter().chain([&self.name]).map(|part| dialect.quote(part))).join(".")
    }
}

impl Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.schema.iter().try_for_each(|schema| write!(f, "{schema}."))?;
        f.write_str(&self.name)
    }
}

fn first_part(text: &str) -> Option<(String, &str)> {
    let (bare, rest) = text.split_at(text.find('.').unwrap_or(text.len()));
    if text.starts_with(['"', '`']) { unquote(text) } else { Some((bare.into(), rest)) }
        .filter(|(part, _)| !part.is_empty())
}

/// The name in the quotes that a text starts with, where a doubled quote stands for one, and the text after it.
pub fn unquote(text: &str) -> Option<(String, &str)> {
    let (quote, mut rest) = text.split_at_checked(1)?;
    let mut name = String::new();
    loop {
        let (piece, after) = rest.split_once(quote)?;
        name += piece;
        let Some(more) = after.strip_prefix(quote) else { return Some((name, after)) };
        name += quote;
        rest = more;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_splits_at_a_dot_outside_quotes() {
        let quoted = |text| TableName::split(text).map(|name| name.quoted(Dialect::Postgres));
        assert_eq!(quoted("shop.a\"b; c").unwrap(), r#""shop"."a""b; c""#);
        assert_eq!(quoted(r#"`a.b`."c""d""#).unwrap(), r#""a.b"."c""d""#);
        for bad in ["", "a.", ".a", "a.b.c", "\"a", "\"a\"b", "a\0"] {
            assert_eq!(quoted(bad), None, "{bad}");
        }
    }
}
