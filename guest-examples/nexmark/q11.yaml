# How many bids each bidder made in each session, which ends after 10 s without one.
modules: { nexmark: . }
steps:
  - source: { type: file, path: "${INPUT:-events}/bids", event_time: { field: ts, max_out_of_orderness: 4s } }
  - map: nexmark.by_bidder
  - { id: sessions, key_by: [id], window: { session: 10s }, reduce: nexmark.add_tallies }
  - select: [{ bidder: id }, bids, window_start, window_end]
  - id: out
    sink: { type: print }
