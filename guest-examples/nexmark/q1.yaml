# Every bid, with its price in euros.
modules: { nexmark: . }
steps:
  - source: { type: file, path: "${INPUT:-events}/bids" }
  - map: nexmark.to_euros
  - id: out
    sink: { type: print }
