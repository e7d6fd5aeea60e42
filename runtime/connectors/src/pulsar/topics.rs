//! The names of topics and of their partitions.

use std::fmt;

use serde::{Deserialize, Serialize};
use weir_options::Node;
use weir_record::Result;

const SCHEME: &str = "persistent://";
const DEFAULT_NAMESPACE: &str = "public/default/";

/// `NAME` in the default namespace, and otherwise `TENANT/NAMESPACE/NAME`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Topic(String);

impl Topic {
    fn of(text: &str) -> Option<Self> {
        let path = text.strip_prefix(SCHEME).unwrap_or(text);
        let is_name =
            |part: &str| !part.is_empty() && part.chars().all(|it| it.is_alphanumeric() || "-_.=:".contains(it));
        let parts = path.split('/').count();
        let is_valid = path.split('/').all(is_name) && (parts == 3 || (parts == 1 && path == text));
        is_valid.then(|| Self(path.strip_prefix(DEFAULT_NAMESPACE).unwrap_or(path).into()))
    }

    pub fn parse(node: &Node) -> Result<Self> {
        Self::parse_text(node, node.scalar().unwrap_or_default())
    }

    fn parse_text(node: &Node, text: &str) -> Result<Self> {
        let example = "`orders` or `persistent://TENANT/NAMESPACE/orders`";
        Self::of(text.trim()).ok_or_else(|| node.expected("the name of a persistent topic", example))
    }

    /// A list, or names with commas between them, since a variable cannot hold a list.
    pub fn parse_all(node: &Node) -> Result<Vec<Self>> {
        let mut topics = Vec::new();
        for item in node.one_or_more() {
            for text in item.scalar().unwrap_or_default().split(',') {
                topics.push(Self::parse_text(item, text)?);
            }
        }
        match topics.is_empty() {
            true => Err(node.error("this list names no topic").help("name at least one, as in `[orders]`")),
            false => Ok(topics),
        }
    }

    /// Without its namespace.
    pub fn local_name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    pub fn full_name(&self) -> String {
        format!("{SCHEME}{}{}", if self.0.contains('/') { "" } else { DEFAULT_NAMESPACE }, self.0)
    }

    /// A topic that is not partitioned has a `count` of 0, and is its own only partition.
    pub fn partitions(&self, count: u32) -> Vec<Partition> {
        let partition = |number| Partition { topic: self.clone(), number: (count > 0).then_some(number) };
        (0..count.max(1)).map(partition).collect()
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// As a split it is named `TOPIC/NUMBER`, or `TOPIC` if that is not partitioned.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Partition {
    pub topic: Topic,
    pub number: Option<u32>,
}

impl Partition {
    pub fn of_split(name: &str) -> Option<Self> {
        let numbered = || {
            let (topic, number) = name.rsplit_once('/')?;
            Some(Self { topic: Topic::of(topic)?, number: Some(number.parse().ok()?) })
        };
        Topic::of(name).map(|topic| Self { topic, number: None }).or_else(numbered)
    }

    /// The name by which brokers know it.
    pub fn full_name(&self) -> String {
        self.topic.full_name() + &self.number.map(|number| format!("-partition-{number}")).unwrap_or_default()
    }
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.topic)?;
        self.number.map_or(Ok(()), |number| write!(f, "/{number}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_topic_gives_the_same_splits() {
        assert_eq!(Topic::of("persistent://public/default/a"), Topic::of("a"));
        assert_eq!(Topic::of("persistent://t/n/a"), Topic::of("t/n/a"));
        for partition in ["a", "t/n/7"]
            .into_iter()
            .flat_map(|name| [0, 2].map(|it| Topic::of(name).unwrap().partitions(it)))
            .flatten()
        {
            assert_eq!(Partition::of_split(&partition.to_string()), Some(partition));
        }
        for wrong in ["", "n/a", "non-persistent://t/n/a", "persistent://a", "orders-.*"] {
            assert_eq!(Topic::of(wrong), None, "{wrong}");
        }
    }
}
