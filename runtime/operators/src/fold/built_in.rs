//! The folds that need no function. Each lifts a record to an accumulator of its own, combines accumulators column by
//! column, and presents the result.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, Float64Array, Int64Array};
use weir_plan::{Aggregate, Extreme};
use weir_record::{Batch, Field, FieldPath, Result, Schema, Steps, Type, column};

use super::Folder;
use super::combine::{Combine, Overflow, Program, combine};
use crate::Rejection;
use crate::caller::{Results, Whole};
use crate::operator::{BATCH_BYTES, BATCH_ROWS};

/// Where an accumulator's column gets a record's share from.
enum Lift {
    /// The field, as the column's type.
    Field(FieldPath),
    /// 1 if the field has a value, and always if there is no field; otherwise 0.
    Count(Option<FieldPath>),
}

/// Where a result's column comes from.
enum Present {
    Column(usize),
    /// A column of structs, with the field at this path taken from another column.
    Nested {
        outer: usize,
        path: Vec<usize>,
        field: usize,
    },
    Mean {
        sum: usize,
        count: usize,
    },
}

#[derive(Default)]
pub struct BuiltIn {
    schema: Schema,
    /// The name of the input's field that each column stems from.
    origins: Vec<String>,
    lifts: Vec<Lift>,
    combines: Vec<Combine>,
    presents: Vec<Present>,
}

impl BuiltIn {
    /// `sum`, `min` and `max`.
    pub fn of_field(input: &Schema, visible: usize, key: &[FieldPath], field: &FieldPath, how: Combine) -> Self {
        let mut fold = Self::of_record(input, visible, key, Combine::First);
        let outer = field.column();
        match &field.0[1..] {
            [] => fold.combines[outer] = how,
            path => {
                let field = fold.add_field(input, field, how);
                fold.presents[outer] = Present::Nested { outer, path: path.to_vec(), field };
            }
        }
        fold
    }

    /// `min_by` and `max_by`.
    pub fn of_winner(input: &Schema, visible: usize, key: &[FieldPath], field: &FieldPath, end: Extreme) -> Self {
        let mut fold = Self::of_record(input, visible, key, Combine::Beside(visible, end));
        fold.add_field(input, field, Combine::Beside(visible, end));
        fold
    }

    /// `aggregate`, whose results have their names in `output`.
    pub fn of_aggregates(input: &Schema, key: &[FieldPath], aggregates: &[Aggregate], output: &Schema) -> Self {
        let mut fold = Self::default();
        for field in key {
            let at = fold.add_field(input, field, Combine::Same);
            fold.presents.push(Present::Column(at));
        }
        for (aggregate, name) in aggregates.iter().zip(output.names().skip(key.len())) {
            let mut count =
                |field: Option<&FieldPath>| fold.add("count", Type::Int64, Lift::Count(field.cloned()), Combine::Sum);
            let present = match aggregate {
                Aggregate::Count(field) => Present::Column(count(field.as_ref())),
                Aggregate::Extreme(end, field) => Present::Column(fold.add_field(input, field, Combine::Extreme(*end))),
                Aggregate::Sum(field) => {
                    let Field { name, ty } = input.field(field);
                    let ty = if *ty == Type::Float64 { Type::Float64 } else { Type::Int64 };
                    Present::Column(fold.add(name, ty, Lift::Field(field.clone()), Combine::Sum))
                }
                Aggregate::Average(field) => Present::Mean {
                    count: count(Some(field)),
                    sum: fold.add(&input.field(field).name, Type::Float64, Lift::Field(field.clone()), Combine::Sum),
                },
            };
            let mut rename = |column: usize, part: &str| fold.schema.fields[column].name = format!("{name}{part}");
            match present {
                Present::Mean { sum, count } => {
                    [(count, ".count"), (sum, ".sum")].into_iter().for_each(|(column, part)| rename(column, part))
                }
                Present::Column(column) | Present::Nested { field: column, .. } => rename(column, ""),
            }
            fold.presents.push(present);
        }
        fold
    }

    fn of_record(input: &Schema, visible: usize, key: &[FieldPath], how: Combine) -> Self {
        let mut fold = Self { presents: (0..visible).map(Present::Column).collect(), ..Self::default() };
        for field in (0..visible).map(FieldPath::top) {
            fold.add_field(input, &field, if key.contains(&field) { Combine::Same } else { how });
        }
        fold
    }

    fn add_field(&mut self, input: &Schema, path: &FieldPath, how: Combine) -> usize {
        let Field { name, ty } = input.field(path);
        self.add(name, ty.clone(), Lift::Field(path.clone()), how)
    }

    fn add(&mut self, name: &str, ty: Type, lift: Lift, how: Combine) -> usize {
        self.schema.fields.push(Field { name: name.into(), ty });
        self.origins.push(name.into());
        self.lifts.push(lift);
        self.combines.push(how);
        self.lifts.len() - 1
    }

    fn overflow(&self, Overflow { step, column }: Overflow) -> Rejection {
        let (name, ty) = (&self.origins[column], &self.schema.fields[column].ty);
        let wider = if *ty == Type::Int32 { Type::Int64 } else { Type::Float64 };
        let message = format!("the sum of `{name}` would overflow {ty}");
        Rejection::of_row(step, message, &format!("declare `{name}` as {wider}"))
    }
}

fn widen(column: ArrayRef, to: &Type) -> ArrayRef {
    match (column.as_primitive_opt::<Int32Type>(), column.as_primitive_opt::<Int64Type>(), to) {
        (Some(narrow), _, Type::Int64) => Arc::new(narrow.unary::<_, Int64Type>(i64::from)),
        (Some(narrow), _, Type::Float64) => Arc::new(narrow.unary::<_, Float64Type>(f64::from)),
        (_, Some(whole), Type::Float64) => Arc::new(whole.unary::<_, Float64Type>(|value| value as f64)),
        _ => column,
    }
}

impl Folder for BuiltIn {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn rows(&self) -> usize {
        BATCH_ROWS
    }

    fn roll(&mut self, stored: &Batch, input: &Batch, slots: &[u32]) -> Result<Results> {
        let (lifted, _) = self.lift(input)?;
        // The largest record may be repeated in every result.
        let mut rows = (BATCH_BYTES / (lifted.widest() + stored.widest()).max(1)).clamp(1, lifted.rows());
        let mut rejections = Vec::new();
        loop {
            let (lifted, slots) = (lifted.clone().split_at(rows).0, &slots[..rows]);
            let count = stored.rows().max(slots.iter().max().map_or(0, |&most| most as usize + 1));
            match combine(&self.combines, stored, &lifted, Program { count, slots, sources: None })? {
                Ok(records) => {
                    let parents = (!rejections.is_empty()).then(|| (0..rows as u32).collect());
                    return Ok(Results { consumed: rows + rejections.len(), records, parents, rejections });
                }
                Err(overflow) => (rows, rejections) = (overflow.step, vec![self.overflow(overflow)]),
            }
        }
    }

    fn lift(&self, input: &Batch) -> Result<(Batch, Vec<Rejection>)> {
        let lift = |(lift, field): (&Lift, &Field)| match lift {
            Lift::Field(path) => Ok(widen(input.field(path)?, &field.ty)),
            Lift::Count(path) => {
                let counted = path.as_ref().map(|path| input.field(path)).transpose()?;
                let ones = match counted.as_ref().and_then(|column| column.nulls()) {
                    Some(present) => present.iter().map(i64::from).collect(),
                    None => vec![1; input.rows()],
                };
                Ok(Arc::new(Int64Array::from(ones)) as ArrayRef)
            }
        };
        let columns = self.lifts.iter().zip(&self.schema.fields).map(lift).collect::<Result<_>>()?;
        Ok((Batch::new(input.rows(), columns), Vec::new()))
    }

    fn accumulate(
        &mut self,
        Steps { accumulators, count, slots, sources }: Steps<'_>,
        lifted: &Batch,
    ) -> Result<Whole<Batch>> {
        let combined = combine(&self.combines, accumulators, lifted, Program { count, slots, sources: Some(sources) })?;
        Ok(combined.map_or_else(|overflow| Whole::Failed(self.overflow(overflow)), Whole::Done))
    }

    fn allow_merging(&mut self) -> bool {
        // It is the place of whichever record the accumulator keeps the fields of.
        let beside = self.combines.iter().find(|how| matches!(how, Combine::Beside(..)));
        self.add("order", Type::Int64, Lift::Count(None), beside.copied().unwrap_or(Combine::First));
        true
    }

    fn present(&self, accumulators: &Batch) -> Result<Vec<ArrayRef>> {
        let columns = accumulators.columns();
        let present = |present: &Present| match present {
            Present::Column(at) => Ok(columns[*at].clone()),
            Present::Nested { outer, path, field } => {
                column::replace_nested(&columns[*outer], path, columns[*field].clone())
            }
            Present::Mean { sum, count } => {
                let (sums, counts) =
                    (columns[*sum].as_primitive::<Float64Type>(), columns[*count].as_primitive::<Int64Type>());
                let means = sums.values().iter().zip(counts.values()).map(|(sum, &count)| sum / count as f64);
                Ok(Arc::new(Float64Array::new(means.collect(), sums.nulls().cloned())) as ArrayRef)
            }
        };
        self.presents.iter().map(present).collect()
    }
}
