name: keyed
modules: { bench: "${FUNCTIONS:-../functions}" }
steps:
  - source:
      type: file
      path: ${INPUT}
      schema: { auction: int64, user: string, price: int64, channel: string, url: string, ts: timestamp }
  - map: bench.to_euros
  - id: totals
    key_by: [user]
    reduce: bench.add_euros
  - id: out
    sink: { type: discard }
