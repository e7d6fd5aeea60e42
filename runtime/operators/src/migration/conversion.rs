//! The way from values of one type to another: a module's migration function, or else only what loses nothing.

use weir_plan::{Function, Plan};
use weir_record::{Batch, Binding, Call, Declared, Kind, Param, Report, Result, Schema, Signature, Type, Value};

use crate::OpenFunction;
use crate::caller::Caller;

pub struct Conversion {
    old: Type,
    new: Type,
    function: Option<Function>,
    caller: Option<Caller>,
}

/// A value as the record that a function takes or gives.
fn as_record(ty: &Type) -> Schema {
    if let Type::Struct(schema) = ty { schema.clone() } else { Schema::of([("value", ty.clone())]) }
}

impl Conversion {
    /// `keeper` is the function whose state it is, if it is any function's.
    pub fn plan(plan: &Plan, keeper: Option<&Function>, old: &Type, wanted: &Param) -> Result<Self> {
        let new = wanted.ty();
        let function =
            keeper.filter(|_| *old != new).map(|keeper| find(plan, keeper, old, &new)).transpose()?.flatten();
        if let Some(obstacle) = obstacle(old, wanted, "", keeper.is_none()).filter(|_| function.is_none()) {
            let remedy = format!("add a migration function from `{old}` to `{new}`");
            return Err(keeper.iter().fold(Report::invalid(obstacle), |report, _| report.help(&remedy)));
        }
        Ok(Self { old: old.clone(), new, function, caller: None })
    }

    pub fn schemas(&self) -> [Schema; 2] {
        [&self.old, &self.new].map(as_record)
    }

    pub fn open(&mut self, open: &mut OpenFunction<'_>) -> Result<()> {
        self.caller =
            self.function.as_ref().map(|planned| open(planned).map(|it| Caller::new(planned, it))).transpose()?;
        Ok(())
    }

    /// A null stays null.
    pub fn apply(&mut self, mut values: Vec<Value>) -> Result<Vec<Value>> {
        let [schema, _] = self.schemas();
        let Some(caller) = &mut self.caller else {
            return Ok(values.into_iter().map(|value| widen(value, &self.old, &self.new)).collect());
        };
        let record =
            |value: &Value| if let Value::Struct(fields) = value { fields.clone() } else { vec![value.clone()] };
        let rows = Vec::from_iter(values.iter().filter(|value| **value != Value::Null).map(record));
        let mut places = values.iter_mut().filter(|value| **value != Value::Null);
        let mut rest = Some(Batch::from_rows(&schema, &rows)).filter(|_| !rows.is_empty());
        while let Some(input) = rest {
            let results = caller.call(Call::Apply, &input)?;
            if let Some(rejection) = results.rejections.into_iter().next() {
                return Err(Report::failed(rejection.message).within("its state could not be migrated"));
            }
            for (mut row, place) in results.records.to_rows().into_iter().zip(&mut places) {
                *place =
                    if let Type::Struct(_) = self.new { Value::Struct(row) } else { row.pop().unwrap_or_default() };
            }
            rest = input.split_at(results.consumed).1;
        }
        Ok(values)
    }
}

/// The migration function in the keeper's module that takes exactly the old type. One that took only some of its fields
/// might have been written for an earlier type.
fn find(plan: &Plan, keeper: &Function, old: &Type, new: &Type) -> Result<Option<Function>> {
    let (module, from) = (&plan.modules[keeper.module], as_record(old));
    let fits = |signature: &&Signature| {
        let (input, is_plain) = (signature.input.schema(), signature.config.params.is_empty());
        let is_same = input.fields.len() == from.fields.len() && from.fields.iter().all(|it| input.fields.contains(it));
        signature.kind == Kind::Migrate && is_plain && is_same && signature.output.schema() == as_record(new)
    };
    let signature = match Vec::from_iter(module.functions.iter().filter(fits))[..] {
        [] => return Ok(None),
        [only] => only.clone(),
        [one, other, ..] => {
            let message = format!("both `{}` and `{}` would migrate it", one.name, other.name);
            return Err(Report::invalid(message).help("remove one of them"));
        }
    };
    Ok(Some(Function {
        name: format!("{}.{}", module.alias, signature.name),
        binding: Binding::new(&signature.input, &from).map_err(|_| Report::internal("a migration does not fit"))?,
        signature,
        reads: None,
        config: Vec::new(),
        allow: Default::default(),
        ..keeper.clone()
    }))
}

/// What keeps a value from becoming `new` as it is. A built-in step numbers its columns where their names would repeat,
/// so there a new name with a number may stand for an old column.
fn obstacle(old: &Type, new: &Param, path: &str, is_built_in: bool) -> Option<String> {
    let within = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
    match (old, &new.declared) {
        (Type::Int32, Declared::Scalar(Type::Int64)) => None,
        (_, Declared::Scalar(ty)) if ty == old => None,
        (Type::List(old), Declared::List(item)) => obstacle(old, item, &format!("{path}[]"), is_built_in),
        (Type::Struct(old), Declared::Struct(params)) => {
            let gone = old.names().find(|name| !params.iter().any(|param| param.name == *name));
            let repeats = |name: &str| {
                name.rsplit_once('_').is_some_and(|(stem, n)| n.parse::<u32>().is_ok() && old.position(stem).is_some())
            };
            let of_field = |param: &Param| match old.position(&param.name) {
                Some(at) => obstacle(&old.fields[at].ty, param, &within(&param.name), is_built_in),
                None if is_built_in && repeats(&param.name) => Some(format!("`{}` is new", within(&param.name))),
                None => (!param.optional).then(|| format!("`{}` is new, and not optional", within(&param.name))),
            };
            params.iter().find_map(of_field).or(gone.map(|name| format!("`{}` is gone", within(name))))
        }
        _ if path.is_empty() => Some(format!("the value was `{old}`, and is `{}`", new.ty())),
        _ => Some(format!("`{path}` was `{old}`, and is `{}`", new.ty())),
    }
}

fn widen(value: Value, old: &Type, new: &Type) -> Value {
    match (value, old, new) {
        (Value::List(items), Type::List(old), Type::List(new)) => {
            Value::List(items.into_iter().map(|item| widen(item, old, new)).collect())
        }
        (Value::Struct(mut fields), Type::Struct(old), Type::Struct(new)) => {
            let mut field = |name: &str, ty: &Type| {
                old.position(name).map(|at| widen(std::mem::take(&mut fields[at]), &old.fields[at].ty, ty))
            };
            Value::Struct(new.fields.iter().map(|own| field(&own.name, &own.ty).unwrap_or_default()).collect())
        }
        (value, ..) => value,
    }
}
