# Every bid, as it is.
modules: { nexmark: . }
steps:
  - source: { type: file, path: "${INPUT:-events}/bids" }
  - map: nexmark.pass
  - id: out
    sink: { type: print }
