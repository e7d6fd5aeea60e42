# One job in three languages. Each module is a project of its own, and Weir checks that their records fit together.
name: polyglot
parallelism: 1
modules: { python: parse, go: classify, c: total }
steps:
  - source: { type: file, path: access.log, format: text }
  - map: python.parse
  - map: { function: go.classify, keep: true }
  - id: sections
    key_by: [section]
    reduce: c.add
  - sink: { type: print }
