# Every 2 s, the auctions with the most bids of the last 10 s.
modules: { nexmark: . }
steps:
  - source: { type: file, path: "${INPUT:-events}/bids", event_time: { field: ts, max_out_of_orderness: 4s } }
  - map: nexmark.by_auction
  - { id: tallies, key_by: [id], window: { sliding: 10s, slide: 2s }, reduce: nexmark.add_tallies }
  - { id: hottest, key_by: [window_end], window: { tumbling: 2s }, process: nexmark.hottest }
  - id: out
    sink: { type: print }
