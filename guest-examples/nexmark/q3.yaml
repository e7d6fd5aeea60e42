# Who in Oregon, Idaho or California sells in category 10, and in which auctions.
modules: { nexmark: . }
steps:
  - source: { type: file, path: "${INPUT:-events}/persons" }
  - { id: locals, filter: nexmark.is_local }
  - source: { type: file, path: "${INPUT:-events}/auctions" }
  - { id: listed, filter: nexmark.is_in_category }
  - id: suggestions
    process: { function: nexmark.suggest, left: listed, right: locals, left_key: [seller], right_key: [id] }
  - id: out
    sink: { type: print }
