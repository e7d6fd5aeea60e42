//! One subtask's share of the splits that come into being while a source runs.

use std::collections::{HashSet, VecDeque};
use std::rc::Rc;
use std::time::{Duration, Instant};

use weir_connectors::{Bookmarks, ReadContext, Watcher};
use weir_operators::{Quiet, SplitId};
use weir_record::Result;

use crate::exchange::Silence;
use crate::splits::at_source;
use crate::worker::Context;

pub struct Watch {
    pub watcher: Box<dyn Watcher>,
    context: Rc<Context>,
    node: usize,
    /// Its own splits at the last look, and those that it is still reading.
    known: HashSet<String>,
    /// Those of them that are gone, and are forgotten once they have ended.
    gone: HashSet<String>,
    looks: u64,
    next_look: Instant,
    idle_timeout: Option<Duration>,
    /// When it will have had nothing to read for the idle timeout.
    idle_at: Option<Instant>,
    pub is_idle: bool,
    news: VecDeque<Silence>,
}

impl Watch {
    pub fn new(watcher: Box<dyn Watcher>, context: &Rc<Context>, node: usize, idle_timeout: Option<Duration>) -> Self {
        let (context, next_look, (known, gone, news)) = (context.clone(), Instant::now(), Default::default());
        Self {
            watcher,
            context,
            node,
            known,
            gone,
            looks: 0,
            next_look,
            idle_timeout,
            idle_at: None,
            is_idle: false,
            news,
        }
    }

    fn id(&self, split: &str) -> SplitId {
        at_source(&self.context.shared.deployment.plan, self.node, split)
    }

    /// Whether a split is this subtask's to read.
    pub fn owns(&self, split: &str) -> bool {
        let subtasks = self.context.shared.deployment.plan.nodes[self.node].parallelism;
        self.id(split).origin % subtasks as u64 == self.context.subtask as u64
    }

    /// Whether some of what was there at the start has yet to be found.
    pub fn is_starting(&self) -> bool {
        self.looks == 0 || (self.looks == 1 && self.watcher.expects_more())
    }

    pub fn next_look(&self) -> Instant {
        self.idle_at.map_or(self.next_look, |idle_at| idle_at.min(self.next_look))
    }

    /// What the steps that keep watermarks must hear before any more records.
    pub fn news(&mut self) -> Option<Silence> {
        self.news.pop_front()
    }

    /// The new splits to read, if it is time to look. It forgets the bookmarks of those that were read and are gone.
    pub fn look(&mut self, options: &ReadContext, bookmarks: &mut Bookmarks, has_nothing: bool) -> Result<Vec<String>> {
        let mut found = Vec::new();
        if Instant::now() >= self.next_look {
            if self.looks == 0 {
                for (name, bookmark) in bookmarks.iter().filter(|(_, bookmark)| bookmark.ended) {
                    self.watcher.recall(name, &bookmark.position)?;
                    self.known.insert(name.clone());
                }
            }
            let mut names = self.watcher.look(options)?;
            names.retain(|name| self.owns(name));
            let present = HashSet::<&String>::from_iter(&names);
            self.gone.extend(self.known.iter().filter(|name| !present.contains(name)).cloned());
            let read = Vec::from_iter(self.gone.extract_if(|name| bookmarks.get(name).is_some_and(|it| it.ended)));
            for name in read {
                self.known.remove(&name);
                bookmarks.remove(&name);
            }
            found.extend(names.into_iter().filter(|name| self.known.insert(name.clone())));
            (self.looks, self.next_look) = (self.looks + 1, Instant::now() + self.watcher.interval());
        }
        let begun = Vec::from_iter(found.iter().map(|name| Silence { split: self.id(name), kind: Quiet::Begun }));
        self.news.extend(begun);
        self.mind_idleness(has_nothing && found.is_empty());
        Ok(found)
    }

    /// With no split, the watermark stays where it is. To step aside, the watch counts as a split of its own.
    fn mind_idleness(&mut self, has_nothing: bool) {
        let timeout = self.idle_timeout.filter(|_| has_nothing && !self.is_idle);
        self.idle_at = timeout.map(|timeout| self.idle_at.unwrap_or_else(|| Instant::now() + timeout));
        let is_idle = has_nothing && (self.is_idle || self.idle_at.take_if(|at| Instant::now() >= *at).is_some());
        if std::mem::replace(&mut self.is_idle, is_idle) != is_idle {
            self.news.push_back(Silence { split: self.id(""), kind: if is_idle { Quiet::Idle } else { Quiet::Ended } });
        }
    }
}
