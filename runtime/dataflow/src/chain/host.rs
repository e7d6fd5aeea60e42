//! Where a stage's operators take their turns: one on its worker, or each on a thread of its own.

use std::task::Waker;

use weir_operators::Operator;
use weir_plan::Node;
use weir_record::{Function, Report, Result};

use super::lanes::Lanes;
use crate::worker::Context;

pub enum Host {
    Worker(Box<dyn Operator>),
    Lanes(Box<Lanes>),
}

/// A node's operator for each instance of its function, or one if it has no function.
pub fn operators(
    context: &Context,
    node: &Node,
    mut instances: Vec<Box<dyn Function>>,
) -> Result<Vec<Box<dyn Operator>>> {
    let count = instances.len().max(1);
    let open = &mut |_: &weir_plan::Function| instances.pop().ok_or_else(|| Report::internal("a function is not open"));
    (0..count).map(|_| weir_operators::operator(node, &context.clock, &context.shared.budget, open)).collect()
}

impl Host {
    pub fn new(node: &Node, mut operators: Vec<Box<dyn Operator>>, waker: &Waker) -> Result<Self> {
        match operators.pop_if(|_| !node.operation.is_offloaded()) {
            Some(only) => Ok(Self::Worker(only)),
            None => Lanes::start(operators, waker).map(|lanes| Self::Lanes(lanes.into())),
        }
    }

    /// Whether no turn is under way, and none has results that have yet to be handed on.
    pub fn is_idle(&self) -> bool {
        !matches!(self, Self::Lanes(lanes) if !lanes.is_idle())
    }

    /// Visits each operator, while it is idle. One that has state is the only one.
    pub fn each(&mut self, mut visit: impl FnMut(&mut Box<dyn Operator>) -> Result<()>) -> Result<()> {
        match self {
            Self::Worker(operator) => visit(operator),
            Self::Lanes(lanes) => lanes.operators().try_for_each(|mut operator| visit(&mut operator)),
        }
    }

    /// See [`Operator::wake_at`]. While turns are under way, they do what the clock makes due.
    pub fn wake_at(&self) -> Option<i64> {
        match self {
            Self::Worker(operator) => operator.wake_at(),
            Self::Lanes(lanes) if lanes.is_idle() => lanes.operators().next()?.wake_at(),
            Self::Lanes(_) => None,
        }
    }

    /// How many keys and records it holds, and their bytes.
    pub fn stored(&self) -> (usize, usize) {
        match self {
            Self::Worker(operator) => (operator.stored(), operator.stored_bytes()),
            Self::Lanes(lanes) => lanes.stored,
        }
    }
}
