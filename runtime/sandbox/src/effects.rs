//! A process function's events as bytes, and the checks on what it did with them.

use weir_record::{Answer, Change, Edit, Event, Signature, StateKind, encoded};

use crate::columns::{Malformed, checked};
use crate::{outcome, wire};

pub fn events(events: &[Event]) -> Vec<i64> {
    let words = |event: &Event| [i64::from(event.slot) | (event.cause as i64) << 32, event.time, event.watermark];
    Vec::from_iter(events.iter().map(words)).into_flattened()
}

/// The answer to a call of `events` events.
pub fn answer(
    wire::Effects { consumed, outputs, changes }: wire::Effects,
    events: usize,
    function: &Signature,
) -> Result<Answer, Malformed> {
    let consumed = consumed as usize;
    if !(1..=events).contains(&consumed) {
        return Err(format!("it claims to have dealt with {consumed} events of {events}"));
    } else if outputs.len() != 1 + function.process.side_outputs.len() {
        return Err("it has not as many outputs as it declares".into());
    }
    let shapes = [&function.output].into_iter().chain(function.process.side_outputs.iter().map(|(_, shape)| shape));
    let outputs = outputs.into_iter().zip(shapes).map(|((records, parents), shape)| {
        let parents = outcome::parents(parents, records.rows as usize, consumed)?;
        Ok((checked(records, &shape.schema())?, parents))
    });
    let mut side_outputs = outputs.collect::<Result<Vec<_>, Malformed>>()?;
    let (records, parents) = side_outputs.remove(0);

    let mut rest = &changes[..];
    while !rest.is_empty() {
        let change = Change::read(&mut rest).filter(|change| change.event < consumed);
        change
            .and_then(|change| fits(change, function))
            .ok_or("a change does not fit the function's state and timers")?;
    }
    Ok(Answer { consumed, records, parents: Some(parents), side_outputs, changes, ..Answer::default() })
}

fn fits(change: Change<'_>, function: &Signature) -> Option<()> {
    if let Edit::SetTimer | Edit::DeleteTimer = change.edit {
        return change.time().filter(|_| change.state < 2 && function.process.has_timers).map(drop);
    }
    let (state, mut data) = (function.process.states.get(change.state)?, change.data);
    match (change.edit, state.kind) {
        (Edit::Put, StateKind::List) => {
            while !data.is_empty() {
                encoded::skip(&state.value, &mut data)?;
            }
        }
        (Edit::Put, _) => state.key.iter().chain([&state.value]).try_for_each(|ty| encoded::skip(ty, &mut data))?,
        (Edit::Remove, _) => encoded::skip(state.key.as_ref()?, &mut data)?,
        _ => {}
    }
    data.is_empty().then_some(())
}

#[cfg(test)]
mod tests {
    use weir_record::{Kind, Shape, StateSignature, Type};

    use super::*;

    fn is_accepted(edit: Edit, state: usize, event: usize, data: &[u8]) -> bool {
        let mut function = Signature::plain("f", Kind::Process, Shape::default(), Shape::default());
        let declared = [(StateKind::Value, None), (StateKind::List, None), (StateKind::Map, Some(Type::String))];
        function.process.states =
            declared.map(|(kind, key)| StateSignature { name: String::new(), kind, key, value: Type::Bool }).into();
        let mut changes = Vec::new();
        Change { edit, state, event, data }.write(&mut changes);
        answer(wire::Effects { consumed: 1, outputs: vec![Default::default()], changes }, 2, &function).is_ok()
    }

    #[test]
    fn only_changes_of_the_declared_types_are_accepted() {
        assert!(is_accepted(Edit::Put, 0, 0, &[1, 1]));
        assert!(is_accepted(Edit::Put, 1, 0, &[1, 1, 0, 1, 0]));
        assert!(is_accepted(Edit::Put, 2, 0, &[1, 1, 0, 0, 0, b'k', 1, 0]));
        assert!(is_accepted(Edit::Clear, 2, 0, &[]));
        for (edit, state, event, data) in [
            (Edit::Put, 0, 1, &[1, 1][..]),
            (Edit::Put, 3, 0, &[1, 1]),
            (Edit::Put, 0, 0, &[1, 1, 0]),
            (Edit::Put, 1, 0, &[1, 1, 1]),
            (Edit::Put, 2, 0, &[1, 1, 0, 0, 0, 0xff, 1, 0]),
            (Edit::Remove, 0, 0, &[0]),
            (Edit::Clear, 0, 0, &[1, 1]),
            (Edit::SetTimer, 0, 0, &[0; 8]),
        ] {
            assert!(!is_accepted(edit, state, event, data), "{edit:?} {state} {event} {data:?}");
        }
    }
}
