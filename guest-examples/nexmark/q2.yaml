# The prices bid in a few auctions.
modules: { nexmark: . }
steps:
  - source: { type: file, path: "${INPUT:-events}/bids" }
  - filter: nexmark.is_watched
  - select: [auction, price]
  - id: out
    sink: { type: print }
