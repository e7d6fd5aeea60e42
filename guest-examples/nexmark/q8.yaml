# The people who opened an auction in the same 10 s in which they joined.
modules: { nexmark: . }
steps:
  - source: { type: file, path: "${INPUT:-events}/persons", event_time: { field: ts, max_out_of_orderness: 4s } }
  # A join stores all the fields that it gets.
  - { id: persons, select: [id, name] }
  - source: { type: file, path: "${INPUT:-events}/auctions", event_time: { field: ts, max_out_of_orderness: 4s } }
  - select: [seller]
  - { id: sellers, key_by: [seller], window: { tumbling: 10s }, reduce: nexmark.either }
  - id: newcomers
    join: { left: persons, right: sellers, left_key: [id], right_key: [seller] }
    window: { tumbling: 10s }
  - select: [left.id, left.name, right.window_start]
  - id: out
    sink: { type: print }
