//! The `collection` source: records written in the job file.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_formats::{MAX_ROWS, literal, literal_type};
use weir_options::Node;
use weir_record::{Batch, Origin, Place, Result, Schema, Type, Value};

use crate::stored::{changed_input, load, store};
use crate::{Bookmarks, Position, Read, ReadContext, Source, Split, SplitReader};

/// A fixed list of records, as one split.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CollectionSource {
    schema: Schema,
    rows: Arc<[Vec<Value>]>,
    places: Arc<[Place]>,
    checksum: u64,
}

impl CollectionSource {
    pub(crate) fn parse(node: &Node) -> Result<Self> {
        let table = node.table("a collection source", &["type", "records", "schema", "event_time"])?;
        let list = table.require("records", "[{ user: ann, amount: 12 }]")?;
        let records = list.list()?;
        let schema = table.optional("schema", Node::schema)?.map_or_else(|| infer(list, records), Ok)?;
        let whole = Type::Struct(schema.clone());
        let row = |record: &Node| match &schema.fields[..] {
            _ if record.is_map() => Ok(literal(record, &whole)?.parts().to_vec()),
            [field] => Ok(vec![literal(record, &field.ty)?]),
            _ => Err(record.expected("a record", &format!("`{{ {}: ... }}`", schema.fields[0].name))),
        };
        let rows: Arc<[_]> = records.iter().map(row).collect::<Result<_>>()?;
        let places = records.iter().map(|record| record.place.clone()).collect();
        Ok(Self { checksum: xxhash_rust::xxh3::xxh3_64(&store(&rows)), rows, places, schema })
    }

    pub(crate) fn resume(&self, bookmarks: &mut Bookmarks, is_trusted: bool) -> Result<()> {
        for bookmark in bookmarks.values_mut() {
            let (next, checksum): (usize, u64) = load(&bookmark.position.0)?;
            if checksum != self.checksum && !is_trusted {
                return Err(changed_input("the collection", "it has other records"));
            }
            (bookmark.position, bookmark.ended) = (self.position(next), false);
        }
        Ok(())
    }

    fn position(&self, next: usize) -> Position {
        Position(store(&(next, self.checksum)))
    }
}

fn infer(list: &Node, records: &[Node]) -> Result<Schema> {
    let declare = "declare a `schema`, as in `schema: { value: string }`";
    let Some(first) = records.first() else {
        return Err(list.error("there is no record to infer a schema from").help(declare));
    };
    if let Some(odd) = records.iter().find(|record| record.is_map() != first.is_map()) {
        return Err(odd.error("the records are partly mappings and partly not").help("write them all the same way"));
    }
    match literal_type(records) {
        Type::Struct(schema) => Ok(schema),
        _ if first.is_map() => Err(list.error("the records have no fields, or too many to infer").help(declare)),
        ty => Ok(Schema::of([("value", ty)])),
    }
}

impl Source for CollectionSource {
    fn describe(&self) -> String {
        "collection".into()
    }

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn is_bounded(&self) -> bool {
        true
    }

    fn can_reject(&self) -> bool {
        false
    }

    fn splits(&self) -> Vec<Split> {
        vec![Split { name: self.describe(), size: Some(self.rows.len() as u64) }]
    }

    fn open(&self, _split: usize, _context: &ReadContext, from: Option<&Position>) -> Result<Box<dyn SplitReader>> {
        let (next, _checksum): (usize, u64) = from.map_or(Ok((0, 0)), |from| load(&from.0))?;
        Ok(Box::new(Reader { source: self.clone(), next }))
    }
}

struct Reader {
    source: CollectionSource,
    next: usize,
}

impl SplitReader for Reader {
    fn read(&mut self) -> Result<Read> {
        let (first, places) = (self.next, self.source.places.clone());
        let Some(rows) = self.source.rows.get(first..).and_then(|rest| rest.chunks(MAX_ROWS).next()) else {
            return Ok(Read::Finished);
        };
        self.next += rows.len();
        let mut batch = Batch::from_rows(&self.source.schema, rows);
        batch.origin = Some(Origin::new(move |row: usize| places[first + row].to_string()));
        Ok(Read::Records(batch, Vec::new()))
    }

    fn position(&self) -> Position {
        self.source.position(self.next)
    }

    fn progress(&self) -> u64 {
        self.next as u64
    }
}
