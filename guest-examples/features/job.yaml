# Adds to each visit what its user has spent, which ../redis-sink keeps in Redis.
#
# CONSUL is an agent's HOST:PORT. REDIS_SERVERS bounds where Consul may send the function, such as 10.0.0.0/8:6379.
name: features
modules: { features: . }
steps:
  - source: { type: file, path: "${VISITS:-visits.csv}", schema: { user: string, page: string } }
  - id: look-up
    map:
      function: features.look_up
      config: { consul: "${CONSUL}", service: redis, prefix: "spent:" }
      allow: { http: ["${CONSUL}"], tcp: ["${REDIS_SERVERS}"] }
      concurrency: 16 # instances, each with its own connection; the records keep their order
      keep: true
  - sink: { type: print }
