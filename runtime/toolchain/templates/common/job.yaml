# `weir run job.yaml` builds this folder if it has changed, and prints each word's count so far.
name: "my-project"
modules: { words: . }
steps:
  - source: { type: file, path: input.txt, format: text }
  - flat_map: words.split
  - id: counts
    key_by: [word]
    reduce: words.add
  - sink: { type: print }
