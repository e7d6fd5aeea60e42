# Each category's average winning bid, after every auction that closes with one.
modules: { nexmark: . }
steps:
  - id: bids
    source: { type: file, path: "${INPUT:-events}/bids", event_time: { field: ts, max_out_of_orderness: 4s } }
  - id: auctions
    source: { type: file, path: "${INPUT:-events}/auctions", event_time: { field: ts, max_out_of_orderness: 4s } }
  - id: winners
    process: { function: nexmark.settle, left: bids, right: auctions, left_key: [auction], right_key: [id] }
  - { id: sales, key_by: [category], reduce: nexmark.add_sales }
  - map: nexmark.average
  - id: out
    sink: { type: print }
