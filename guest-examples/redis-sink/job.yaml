# Keeps what each user has spent in Redis, under `spent:USER`. REDIS is the server's HOST:PORT.
name: redis-sink
modules: { redis: . }
steps:
  - source: { type: file, path: "${ORDERS:-orders.csv}", schema: { user: string, cents: int64 } }

  # The sink follows this step's subtasks, so a user's totals reach Redis in order.
  - id: totals
    key_by: [user]
    sum: cents

  - id: store
    sink:
      type: function
      function: redis.store
      config: { address: "${REDIS}", prefix: "spent:" }
      allow: { tcp: ["${REDIS}"] }
