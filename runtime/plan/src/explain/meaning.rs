//! What a step's state means, beyond its types. These words are stored in checkpoints and compared, so a test of the
//! stored format pins them.

use serde::{Deserialize, Serialize};
use weir_record::Schema;

use super::{Purpose, words};
use crate::makeup::digest;
use crate::{Contents, Fold, Function, Operation, Plan, Side, Ttl};

/// State can be taken over only by a step with the same meaning.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Meaning {
    /// Its window and verb, such as `tumbling 1m, by event time: sum amount`. A function's name is no part of it.
    pub verb: String,
    /// The fields of its key.
    pub key: Schema,
    /// Where each input's key comes from: fields or a function.
    pub key_from: String,
    /// A digest of the key functions' modules and `config`, if it has any.
    pub key_code: Option<String>,
    /// Its `ttl`, of which only the kind of time must stay the same.
    pub ttl: Option<Ttl>,
}

impl Plan {
    /// The meaning of a node's state, if it is of a kind that can hold any.
    pub fn meaning(&self, at: usize) -> Option<Meaning> {
        let node = &self.nodes[at];
        let folded = |fold: &Fold| match fold {
            Fold::Reduce(_) => fold.verb().to_owned(),
            _ => format!("{} {}", fold.verb(), words::fold_argument(fold, &node.input)),
        };
        let (verb, ttl) = match &node.operation {
            Operation::Fold { fold, ttl, .. } => (folded(fold), *ttl),
            Operation::Window(windowed) => {
                let contents = match &windowed.contents {
                    Contents::Fold { fold, .. } => folded(fold),
                    Contents::Collect { .. } => "a window function".into(),
                    Contents::Join { .. } => "join".into(),
                };
                (format!("{}: {contents}", words::window(windowed, &node.input, None)), None)
            }
            Operation::IntervalJoin(join) => {
                (format!("join between {} and {}", words::duration(join.lower), words::duration(join.upper)), None)
            }
            Operation::Process(process) => ("process".into(), process.ttl),
            _ => return None,
        };
        let (mut key_from, mut code) = (Vec::new(), String::new());
        for side in [Side::Left, Side::Right] {
            let Some(key) = node.operation.key(side) else { continue };
            let selector = self.key_selector(at, side);
            key_from.push(selector.map_or_else(|| words::field_names(node.side(side).0, key), |it| it.name.clone()));
            if let Some(Function { module, config, .. }) = selector {
                code += &format!("{} {config:?}", self.modules[*module].digest);
            }
        }
        let mut key = node.key_schema();
        // A selector's results travel under names that only keep them apart from the record's own fields.
        let selected = self.key_selector(at, Side::Left).into_iter().flat_map(|it| it.key_schema().fields);
        key.fields.iter_mut().zip(selected).for_each(|(field, selected)| field.name = selected.name);
        Some(Meaning {
            verb,
            key,
            key_from: key_from.join(" and "),
            key_code: (!code.is_empty()).then(|| digest(code)),
            ttl,
        })
    }

    /// The function that makes the key of one side of a node. A gap function may lie between the two.
    fn key_selector(&self, at: usize, side: Side) -> Option<&Function> {
        let before = |to: usize, side: Side| {
            let edge = self.edges.iter().find(|edge| (edge.to, edge.side) == (to, side))?;
            (self.nodes[edge.from].step == self.nodes[at].step).then_some(edge.from)
        };
        let mut helpers = std::iter::successors(before(at, side), |&node| before(node, Side::Left));
        helpers.find_map(|node| match &self.nodes[node].operation {
            Operation::Transform { function, .. } if matches!(self.purpose(node), Some((Purpose::Key, _))) => {
                Some(function)
            }
            _ => None,
        })
    }
}
