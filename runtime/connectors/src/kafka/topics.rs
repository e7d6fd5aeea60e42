//! Which topics a source reads, and the names of their partitions.

use std::fmt;

use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use weir_options::Node;
use weir_record::{Report, Result};

use super::client::Consumer;
use super::markers::PROGRESS_TOPIC;

const MAX_NAME: usize = 249;

fn is_name(text: &str) -> bool {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    is_plain && (1..=MAX_NAME).contains(&text.len())
}

pub(super) fn topic_name(node: &Node) -> Result<String> {
    let name = node.scalar().filter(|name| is_name(name)).map(String::from);
    name.ok_or_else(|| node.expected("a topic's name, of letters, digits, `.`, `_` and `-`", "`orders`"))
}

/// One partition. As a split it is named `TOPIC/NUMBER`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Partition {
    pub topic: String,
    pub number: i32,
}

impl Partition {
    pub fn of_split(name: &str) -> Option<Self> {
        let (topic, number) = name.split_once('/').filter(|(topic, _)| is_name(topic))?;
        Some(Self { topic: topic.into(), number: number.parse().ok().filter(|&number| number >= 0)? })
    }
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.topic, self.number)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Topics {
    pub names: Vec<String>,
    patterns: Vec<String>,
}

fn compile(pattern: &str) -> Result<Regex, regex_lite::Error> {
    Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$")))
}

impl Topics {
    pub fn parse(node: &Node) -> Result<Self> {
        let (mut names, mut patterns) = (Vec::new(), Vec::new());
        for item in node.one_or_more() {
            let text = item.scalar().filter(|text| !text.is_empty());
            match text.ok_or_else(|| item.expected("a topic", "`orders`"))? {
                // A variable cannot hold a list.
                list if list.split(',').map(str::trim).all(is_name) => {
                    names.extend(list.split(',').map(|it| it.trim().into()))
                }
                glob if is_name(&glob.replace('*', "a")) && !glob.contains(".*") => {
                    let report = item.error("a pattern of topics is a regular expression");
                    return Err(report.help(format!("write `{}`", glob.replace('*', ".*"))));
                }
                pattern => {
                    let wrong =
                        |error| item.error(format!("{} is no topic's name, nor a pattern: {error}", item.shown()));
                    compile(pattern).map_err(|error| wrong(error).help("write it like `orders` or `orders-.*`"))?;
                    patterns.push(pattern.into());
                }
            }
        }
        match names.is_empty() && patterns.is_empty() {
            true => Err(node.error("this list names no topic").help("name at least one, as in `[orders]`")),
            false => Ok(Self { names, patterns }),
        }
    }

    /// Tells whether a topic is one of them. No pattern takes Kafka's or Weir's own.
    pub fn matcher(&self) -> impl Fn(&str) -> bool {
        let patterns = Vec::from_iter(self.patterns.iter().filter_map(|pattern| compile(pattern).ok()));
        move |topic| {
            let is_open = !topic.starts_with("__") && topic != PROGRESS_TOPIC;
            self.names.iter().any(|name| name == topic) || (is_open && patterns.iter().any(|it| it.is_match(topic)))
        }
    }

    /// Their partitions now, in order.
    pub fn partitions(&self, consumer: &Consumer) -> Result<Vec<Partition>> {
        let named = self.names.iter().map(|name| Ok((name.clone(), consumer.require(name)?)));
        let mut sizes = named.collect::<Result<std::collections::BTreeMap<_, _>>>()?;
        if !self.patterns.is_empty() {
            let (all, matches) = (consumer.metadata(None)?, self.matcher());
            let own = all.topics().iter().filter(|topic| matches(topic.name()));
            sizes.extend(own.map(|topic| (topic.name().into(), topic.partitions().len())));
        }
        let each = |(topic, size): (String, usize)| {
            (0..size as i32).map(move |number| Partition { topic: topic.clone(), number })
        };
        Ok(sizes.into_iter().flat_map(each).collect())
    }

    pub fn none_match(&self) -> Report {
        Report::invalid(format!("no topic matches `{self}`")).help("check the pattern, which must match a whole name")
    }
}

impl fmt::Display for Topics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&[&self.names[..], &self.patterns].concat().join(", "))
    }
}
