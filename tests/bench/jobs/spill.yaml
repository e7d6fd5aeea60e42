# At full scale there are 5.7 million users, whose records would take 5.3 times this much memory.
name: spill
state: { memory: 128MiB }
modules: { bench: "${FUNCTIONS:-../functions}" }
steps:
  - source:
      type: file
      path: ${INPUT}
      format: json
      schema: { auction: int64, user: string, price: int64, channel: string, url: string, ts: timestamp }
  - id: profiles
    key_by: [user]
    reduce: bench.add_visits
  - id: out
    sink: { type: discard }
