# shellcheck shell=bash
# Sourced by tests/setup: Apache Kafka, and kcat as a client that has no code of Weir's. kafka/broker starts a broker.

# The broker's key is in broker.p12, and broker.pem vouches for it. stranger.pem is for another key.
kafka_certificates() {
  local name
  for name in broker stranger; do
    local store=(-keystore "$name.p12" -storepass for-tests -alias "$name")
    keytool -genkeypair "${store[@]}" -keyalg EC -validity 36500 -dname "CN=$name" -ext san=ip:127.0.0.1
    keytool -exportcert "${store[@]}" -rfc -file "$name.pem"
  done
}

# `bin/kcat` runs it with the libraries that a system may lack.
kcat() {
  debian_package kcat librdkafka1 libyajl2 libsasl2-2
  mkdir bin lib
  cp --no-dereference usr/lib/*/*.so* lib
  cat >bin/kcat <<'SCRIPT'
#!/bin/sh
top=$(dirname "$0")/..
LD_LIBRARY_PATH=$top/lib exec "$top/usr/bin/kcat" "$@"
SCRIPT
  chmod +x bin/kcat
}

# A broker of 4.3.0 to 4.4.0 that is killed in a commit may lose the end of that transaction (KAFKA-20734).
provide kafka-4.2.2 maven_jars org.apache.kafka:{kafka_2.13,kafka-tools}:4.2.2 org.slf4j:slf4j-simple:1.7.36
provide kafka-certificates kafka_certificates
provide kcat kcat
"$(dirname "${BASH_SOURCE[0]}")/kafka/broker" --prepare
