name: insert
steps:
  - source:
      type: file
      path: ${INPUT}
      format: csv
      schema: { id: int64, auction: int64, bidder: string, price: int64, channel: string, url: string, ts: timestamp }
  - id: out
    sink: { type: sql, url: "${URL}", table: bids }
