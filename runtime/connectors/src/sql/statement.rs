//! A user's `statement`, cut at its `:field` parameters.

use serde::{Deserialize, Serialize};
use weir_record::{Report, Result, Schema};

use super::dialect::{Dialect, unquote};

/// Any other could end the transaction, and with it the guarantee.
const VERBS: [&str; 8] = ["INSERT", "UPDATE", "DELETE", "MERGE", "REPLACE", "WITH", "SELECT", "CALL"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Statement {
    /// The text before each parameter, and the field that it names.
    pub parameters: Vec<(String, String)>,
    tail: String,
    pub is_call: bool,
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn word(text: &str) -> &str {
    &text[..text.find(|c| !is_word(c)).unwrap_or(text.len())]
}

impl Statement {
    pub fn parse(text: &str, dialect: Dialect, schema: &Schema) -> Result<Self> {
        let bad = |what: &str, help: &str| Err(Report::invalid(format!("the `statement` {what}")).help(help));
        let (mut statement, mut rest) = (Self::default(), text);
        let (mut verb, mut has_ended) = (None, false);
        while !rest.is_empty() {
            if let Some((field, after)) = parameter(rest, &text[..text.len() - rest.len()]).filter(|_| !has_ended) {
                schema.resolve(&field)?;
                statement.parameters.push((std::mem::take(&mut statement.tail), field));
                rest = after;
                continue;
            }
            let blank = blank(rest, dialect);
            let Some(length) = blank.unwrap_or_else(|| token(rest, dialect)).filter(|_| !rest.starts_with('\0')) else {
                return bad("has a quote or comment that does not end", "close it");
            };
            let (token, after) = rest.split_at(length);
            rest = after;
            let is_positional =
                dialect.pick(token == "$" && rest.starts_with(|c: char| c.is_ascii_digit()), token == "?");
            match token {
                _ if blank.is_some() => {}
                ";" => has_ended = true,
                _ if has_ended => return bad("holds several statements", "keep one, which may call a procedure"),
                _ if is_positional => return bad("has a parameter with no name", "write each as `:field`"),
                "(" => {}
                _ => verb = verb.or(Some(token)),
            }
            if !has_ended {
                statement.tail += token;
            }
        }
        let verb = verb.unwrap_or_default().to_ascii_uppercase();
        if !VERBS.contains(&verb.as_str()) {
            return bad("is not one that changes rows", &format!("start it with one of {}", VERBS.join(", ")));
        }
        Ok(Self { is_call: verb == "CALL", ..statement })
    }

    /// The text, with what `placeholder` gives for each parameter's position.
    pub fn spell(&self, placeholder: impl Fn(usize) -> String) -> String {
        let pieces = self.parameters.iter().enumerate().map(|(at, (before, _))| before.clone() + &placeholder(at));
        pieces.chain([self.tail.clone()]).collect()
    }
}

/// The field that a text starts by naming, as `:name`, `:a.b` or `:"any name"`, and the text after it.
fn parameter<'a>(text: &'a str, before: &str) -> Option<(String, &'a str)> {
    // Straight after a value, a colon is part of a slice such as `items[1:n]`.
    let name = text.strip_prefix(':').filter(|_| !before.ends_with(|c| is_word(c) || c == ')' || c == ']'))?;
    if name.starts_with('"') {
        return unquote(name);
    }
    let path = name[..name.find(|c| !is_word(c) && c != '.').unwrap_or(name.len())].trim_end_matches('.');
    path.starts_with(|c: char| c.is_alphabetic() || c == '_').then(|| (path.into(), &name[path.len()..]))
}

/// If a text starts with space or a comment: its length, unless it never ends.
fn blank(text: &str, dialect: Dialect) -> Option<Option<usize>> {
    let is_dashed = text.strip_prefix("--").is_some_and(|rest| dialect.pick(true, !rest.starts_with(|c| c > ' ')));
    if is_dashed || (dialect == Dialect::MySql && text.starts_with('#')) {
        return Some(Some(text.find(dialect.pick(&['\n', '\r'][..], &['\n'])).unwrap_or(text.len())));
    }
    if !text.starts_with("/*") {
        return text.starts_with(|c: char| c.is_ascii_whitespace()).then_some(Some(1));
    }
    let (mut at, mut depth) = (2, 1);
    while depth > 0 {
        (at, depth) = match text.as_bytes().get(at..at + 2) {
            None => return Some(None),
            Some(b"*/") => (at + 2, depth - 1),
            Some(b"/*") if dialect == Dialect::Postgres => (at + 2, depth + 1),
            Some(_) => (at + 1, depth),
        };
    }
    Some(Some(at))
}

/// The length of the word, quoted text or sign that a text starts with, unless it never ends.
fn token(text: &str, dialect: Dialect) -> Option<usize> {
    let is_postgres = dialect == Dialect::Postgres;
    match text.as_bytes() {
        [b':', b':', ..] => Some(2),
        [b'e' | b'E', b'\'', ..] if is_postgres => Some(1 + quoted(&text[1..], true)?),
        [b'\'' | b'"', ..] => quoted(text, !is_postgres),
        [b'`', ..] if !is_postgres => quoted(text, false),
        [b'$', ..] if is_postgres && text[1 + word(&text[1..]).len()..].starts_with('$') => {
            let (tag, body) = text.split_at(word(&text[1..]).len() + 2);
            Some(body.find(tag)? + 2 * tag.len())
        }
        // Within a word, a dollar is a letter.
        _ if text.starts_with(is_word) => Some(text.find(|c| !is_word(c) && c != '$').unwrap_or(text.len())),
        _ => text.chars().next().map(char::len_utf8),
    }
}

fn quoted(text: &str, has_escapes: bool) -> Option<usize> {
    let (bytes, mut at) = (text.as_bytes(), 1);
    loop {
        at += match *bytes.get(at)? {
            b'\\' if has_escapes => 2,
            byte if byte != bytes[0] => 1,
            _ if bytes.get(at + 1) == Some(&bytes[0]) => 2,
            _ => return Some(at + 1),
        };
    }
}

#[cfg(test)]
mod tests {
    use weir_record::Type;

    use super::*;

    fn spelt(text: &str, dialect: Dialect) -> Result<String> {
        let inner = Type::Struct(Schema::of([("b", Type::Bool)]));
        let schema = Schema::of([("n", Type::Int64), ("é \"", Type::String), ("a", inner)]);
        let statement = Statement::parse(text, dialect, &schema)?;
        Ok(statement.spell(|at| format!("<{}>", statement.parameters[at].1)))
    }

    #[test]
    fn only_a_colon_outside_quotes_and_comments_starts_a_parameter() {
        let postgres = r#"':x''\' E'\':x' ":x" $$:x$$ $q$ $$ :x $q$ a$b$ /* /* :x */ :x */ v[1:x] j ? 'k' --:x"#;
        let mysql = r#"':x\':x' ":x\"" `:x\` /* /* :x */ @v:=1 # :x"#;
        for (dialect, inert) in [(Dialect::Postgres, postgres), (Dialect::MySql, mysql)] {
            let text = format!("select {inert}\n:n::int,(:a.b),:\"é \"\"\"; -- end");
            assert_eq!(spelt(&text, dialect).unwrap(), format!("select {inert}\n<n>::int,(<a.b>),<é \">"));
        }
        assert_eq!(spelt("SELECT 1--:n", Dialect::MySql).unwrap(), "SELECT 1--<n>");
    }

    #[test]
    fn what_could_not_run_in_the_transaction_is_refused() {
        let cases = [
            ("/* INSERT */ COMMIT", "changes rows"),
            ("SELECT 1; COMMIT", "several"),
            ("SELECT $1", "no name"),
            ("SELECT 'é", "does not end"),
            ("SELECT /* é", "does not end"),
            ("SELECT :m", "no field `m`"),
        ];
        for (text, why) in cases {
            assert!(spelt(text, Dialect::Postgres).unwrap_err().message().contains(why), "{text}");
        }
    }
}
