# shellcheck shell=bash
# Sourced by tests/setup, after kafka.sh, whose certificates it shares: Apache Pulsar. pulsar/broker starts a broker.

# Left to itself, Maven picks versions of the broker's libraries that do not work together.
pulsar_jars() {
  MAVEN_BOM=org.apache.pulsar:pulsar:4.2.4 maven_jars org.apache.pulsar:pulsar-broker:4.2.4
}

provide pulsar-4.2.4 pulsar_jars
"$(dirname "${BASH_SOURCE[0]}")/pulsar/broker" --prepare
