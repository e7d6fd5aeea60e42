# A job to swap code in, as docs/server.md shows. `v2` is its next version.
name: shop
modules: { shop: v1 }
steps:
  - source: { type: sequence, from: 1, to: "${ORDERS:-20}", rate: 20 }
  - map: shop.price
  - id: revenue
    key_by: [customer]
    reduce: shop.add
  - sink: { type: print }
