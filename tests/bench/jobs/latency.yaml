name: latency
modules: { bench: "${FUNCTIONS:-../functions}" }
steps:
  - source:
      type: socket
      address: 127.0.0.1:${FROM}
      format: csv
      header: false
      schema: { user: string, tick: int64, n: int64 }
  - id: counts
    key_by: [user]
    reduce: bench.add_pings
  - sink: { type: socket, address: "127.0.0.1:${TO}", format: csv, header: false }
