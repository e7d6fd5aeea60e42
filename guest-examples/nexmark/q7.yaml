# The highest bid of each 10 s: first of each auction, in parallel, and then of those.
modules: { nexmark: . }
steps:
  - source: { type: file, path: "${INPUT:-events}/bids", event_time: { field: ts, max_out_of_orderness: 4s } }
  - { id: of-auction, key_by: [auction], window: { tumbling: 10s }, reduce: nexmark.higher }
  - { id: of-all, window: { tumbling: 10s }, reduce: nexmark.higher }
  - select: [auction, bidder, price, ts, extra]
  - id: out
    sink: { type: print }
