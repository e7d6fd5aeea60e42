//! Storing: what a window keeps of its records, and what it makes of that when it fires.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, ListArray, StructArray, new_null_array};
use arrow_buffer::OffsetBuffer;
use weir_plan::{Node, Side, Windowed};
use weir_record::{Batch, Binding, Field, Report, Result, Schema, Shape, Steps, Type, encoded};
use weir_state::Timelines;

use super::placement::{MERGE, Placement};
use super::trigger::Fired;
use crate::caller::{Caller, Whole, bind};
use crate::fold::{self, Folder};
use crate::join::Sides;
use crate::operator::BATCH_ROWS;
use crate::{Rejection, Subject};

pub enum Contents {
    /// An accumulator for each span.
    Fold { folder: Box<dyn Folder>, bounds: Option<[usize; 2]> },
    /// A chain of records for each span, for a window function.
    Collect(Box<Collect>),
    /// A chain of records for each span, with the left input's columns and then the right's.
    Join(Sides),
}

pub struct Collect {
    function: String,
    binding: Binding,
    input: Shape,
    /// The key's schema, and how the function's key comes from that, if it reads one.
    key: Option<(Schema, Binding, Shape)>,
    has_bounds: bool,
}

fn integers(values: impl Iterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

/// The columns of a shape as one: its bare value, or a struct.
fn as_one(shape: &Shape, batch: &Batch) -> Result<ArrayRef> {
    let columns = batch.columns()[..shape.params.len()].to_vec();
    match &columns[..] {
        [only] if shape.bare => Ok(only.clone()),
        _ => Ok(Arc::new(StructArray::try_new_with_length(shape.schema().arrow(), columns, None, batch.rows())?)),
    }
}

impl Contents {
    pub fn new(
        planned: &Windowed,
        node: &Node,
        caller: &mut dyn FnMut(&weir_plan::Function) -> Result<Caller>,
    ) -> Result<Self> {
        Ok(match &planned.contents {
            weir_plan::Contents::Fold { fold, bounds } => {
                Self::Fold { folder: fold::folder(fold, &planned.key, node, caller)?, bounds: *bounds }
            }
            weir_plan::Contents::Collect { function, key } => {
                let shape = &function.signature.key;
                Self::Collect(Box::new(Collect {
                    function: function.name.clone(),
                    binding: function.binding.clone(),
                    input: function.signature.input.clone(),
                    key: (!shape.params.is_empty()).then(|| (node.key_schema(), key.clone(), shape.clone())),
                    has_bounds: !matches!(planned.window, weir_plan::Window::Count { .. }),
                }))
            }
            weir_plan::Contents::Join { .. } => Self::Join(Sides::of(node)),
        })
    }

    /// Asks for what overlapping windows need to share slices; false if each must have its own.
    pub fn share_slices(&mut self) -> bool {
        if let Self::Fold { folder, .. } = self { folder.allow_merging() } else { true }
    }

    /// The schema of what is stored. Where order matters, the last column is a record's place among its key's.
    pub fn schema(&self) -> Schema {
        let fields = match self {
            Self::Fold { folder, .. } => return folder.schema().clone(),
            Self::Collect(collect) => collect.input.schema().fields,
            Self::Join(sides) => {
                let fields = ["left", "right"].iter().zip(&sides.schemas).flat_map(|(side, schema)| {
                    schema
                        .fields
                        .iter()
                        .map(move |field| Field { name: format!("{side}.{}", field.name), ty: field.ty.clone() })
                });
                fields.collect()
            }
        };
        Schema { fields: fields.into_iter().chain([Field { name: "order".into(), ty: Type::Int64 }]).collect() }
    }

    /// How many rows it may be given next.
    pub fn rows(&self) -> usize {
        if let Self::Fold { folder, .. } = self { folder.rows() } else { BATCH_ROWS }
    }

    /// The input as it would be stored, but for its order, and the rows that cannot be.
    pub fn lift(&self, side: Side, input: &Batch) -> Result<(Batch, Vec<Rejection>)> {
        match self {
            Self::Fold { folder, .. } => folder.lift(input),
            Self::Collect(collect) => bind(&collect.function, &collect.binding, input.columns().to_vec(), input.rows()),
            Self::Join(sides) => {
                let columns = sides.schemas.iter().enumerate().flat_map(|(own, schema)| {
                    let column = move |(at, field): (usize, &Field)| match own == side as usize {
                        true => input.columns()[at].clone(),
                        false => new_null_array(&field.ty.arrow(), input.rows()),
                    };
                    schema.fields.iter().enumerate().map(column)
                });
                Ok((Batch::new(input.rows(), columns.collect()), Vec::new()))
            }
        }
    }

    /// Takes the placement's steps. A failure's row is that of `lifted`, and nothing has then been stored.
    pub fn store(
        &mut self,
        state: &mut Timelines,
        placement: &mut Placement,
        side: Side,
        lifted: &Batch,
        is_sliced: bool,
    ) -> Result<Whole<()>> {
        let mut columns = lifted.columns().to_vec();
        // The lowest bit tells a join's sides apart.
        let order = || integers(placement.order[..lifted.rows()].iter().map(|order| 2 * order + side as i64));
        let Self::Fold { folder, .. } = self else {
            columns.push(order());
            return chain(state, placement, &columns).map(Whole::Done);
        };
        if is_sliced {
            columns.pop();
            columns.push(order());
        }
        accumulate(folder.as_mut(), state, placement, &Batch::new(lifted.rows(), columns))
    }

    /// The columns of a row for each pane. A join's are made by [`crate::join::Matches`] instead.
    pub fn present(&mut self, state: &Timelines, fired: &mut Fired) -> Result<Vec<ArrayRef>> {
        let has_several = fired.records.len() > fired.panes.len();
        if has_several {
            fired.sort(state);
        }
        let mut records = state.records.gather(&fired.records)?;
        let own_bounds =
            || [integers(fired.panes.iter().map(|pane| pane.start)), integers(fired.panes.iter().map(|pane| pane.end))];
        match self {
            Self::Fold { folder, bounds } => {
                if has_several {
                    records = merge(folder.as_mut(), fired, &records)?;
                }
                let mut columns = folder.present(&records)?;
                for (at, bound) in bounds.iter().flat_map(|places| places.iter().copied().zip(own_bounds())) {
                    columns.resize(columns.len().max(at + 1), bound.clone());
                    columns[at] = bound;
                }
                Ok(columns)
            }
            Self::Collect(collect) => {
                let key = collect.key.as_ref().map(|(schema, binding, shape)| {
                    let keys = fired.panes.iter().map(|pane| encoded::key_values(schema, state.key(pane.key)));
                    let keys =
                        keys.collect::<Option<Vec<_>>>().ok_or_else(|| Report::internal("a key does not decode"))?;
                    as_one(shape, &binding.apply(&Batch::from_rows(schema, &keys))?.batch)
                });
                let none = || new_null_array(&Type::Timestamp.arrow(), fired.panes.len());
                let bounds = if collect.has_bounds { own_bounds() } else { [none(), none()] };
                let (item, offsets) =
                    (collect.input.as_param("").ty(), OffsetBuffer::from_lengths(fired.ranges().map(|it| it.len())));
                let list = ListArray::try_new(item.arrow_item(), offsets, as_one(&collect.input, &records)?, None)?;
                Ok(key.transpose()?.into_iter().chain(bounds).chain([Arc::new(list) as ArrayRef]).collect())
            }
            Self::Join(_) => Err(Report::internal("a join's windows are not presented")),
        }
    }

    pub fn close(&mut self) -> Result<()> {
        if let Self::Fold { folder, .. } = self { folder.close() } else { Ok(()) }
    }
}

/// Adds each row to its span's chain.
fn chain(state: &mut Timelines, placement: &mut Placement, columns: &[ArrayRef]) -> Result<()> {
    let (mut begun, mut moves) = (std::collections::HashSet::new(), Vec::with_capacity(placement.sources.len()));
    for (first, &source) in
        placement.targets.iter().map(|&at| placement.touched.rows[at as usize]).zip(&placement.sources)
    {
        if source & MERGE != 0 {
            state.append(first, source & !MERGE);
        } else if !state.records.is_written(first) && begun.insert(first) {
            moves.push((first, source));
        } else {
            let record = state.allocate();
            state.append(first, record);
            moves.push((record, source));
        }
    }
    state.records.write(&moves, columns)
}

/// Folds each row into its span's accumulator.
fn accumulate(
    folder: &mut dyn Folder,
    state: &mut Timelines,
    placement: &mut Placement,
    lifted: &Batch,
) -> Result<Whole<()>> {
    let (changed, rows) = (placement.touched.rows.len(), lifted.rows());
    placement.touched.rows.extend(&placement.merged);
    state.records.touch(&mut placement.touched);
    let Some(accumulators) = state.records.gather_touched(&placement.touched, rows == 1)? else {
        return Ok(Whole::Again);
    };
    let (changed, merged) = placement.touched.rows.split_at(changed);
    let (slots, mut merged) =
        (&Vec::from_iter(placement.targets.iter().map(|&at| changed[at as usize])), merged.iter());
    let mut source =
        |&source: &u32| if source & MERGE == 0 { source } else { merged.next().map_or(0, |slot| rows as u32 + slot) };
    let renumbered = (!placement.merged.is_empty()).then(|| Vec::from_iter(placement.sources.iter().map(&mut source)));
    let (sources, count) = (renumbered.as_deref().unwrap_or(&placement.sources), placement.touched.records().len());
    Ok(match folder.accumulate(Steps { accumulators: &accumulators, count, slots, sources }, lifted)? {
        Whole::Done(results) => {
            state
                .records
                .write(&Vec::from_iter(placement.touched.records().iter().copied().zip(0..)), results.columns())?;
            state.free_all(&placement.merged);
            Whole::Done(())
        }
        Whole::Failed(rejection) => {
            Whole::Failed(Rejection { subject: Subject::Row(placement.row_of(rejection.row())), ..rejection })
        }
        Whole::Again => Whole::Again,
    })
}

/// Merges each pane's slices into one accumulator.
fn merge(folder: &mut dyn Folder, fired: &Fired, slices: &Batch) -> Result<Batch> {
    let slots = Vec::from_iter(fired.ranges().zip(0..).flat_map(|(slices, pane)| slices.map(move |_| pane)));
    let (accumulators, sources) = (&slices.clone().split_at(0).0, &Vec::from_iter(0..slices.rows() as u32));
    match folder.accumulate(Steps { accumulators, count: fired.panes.len(), slots: &slots, sources }, slices)? {
        Whole::Done(merged) => Ok(merged),
        Whole::Failed(rejection) => {
            let pane = fired.panes[slots[rejection.row()] as usize];
            let report =
                Report::failed(format!("{} in the window from {} to {}", rejection.message, pane.start, pane.end));
            Err(rejection.help.into_iter().fold(report, Report::help))
        }
        Whole::Again => Err(Report::internal("a built-in fold asked to be tried again")),
    }
}
