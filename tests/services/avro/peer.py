"""Confluent's Python client, writing and reading Avro on a broker, with a registry of its own.

Usage: peer.py BROKERS KEY.p12. It prints the registry's URLs, and then answers each line of JSON on its input with one.
Where JSON has no such value, {"python": "Decimal('1.5')"} stands for it, both ways.
"""

import ast
import json
import ssl
import sys
import tempfile
from decimal import Decimal
from pathlib import Path
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, pkcs12
from registry import Json, Registry

# By default it first asks for a newer registry's associations.
BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}


def tls_context(store: Path) -> ssl.SSLContext:
    key, certificate, _ = pkcs12.load_key_and_certificates(store.read_bytes(), b"for-tests")
    assert key and certificate
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile() as pem:
        pem.write(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        pem.write(certificate.public_bytes(Encoding.PEM))
        pem.flush()
        context.load_cert_chain(pem.name)
    return context


def from_json(value: Json) -> Any:
    text = value.get("python")
    if text is None:
        return value
    return Decimal(text.split("'")[1]) if text.startswith("Decimal") else ast.literal_eval(text)


def to_json(value: Any) -> Any:
    return value.isoformat() if hasattr(value, "isoformat") else {"python": repr(value)}


class Peer:
    def __init__(self, brokers: str, url: str) -> None:
        self.brokers = brokers
        self.client = SchemaRegistryClient({"url": url})
        self.producer = Producer({"bootstrap.servers": brokers, "linger.ms": 0})

    def register(self, subject: str, schema: Any) -> int:
        return self.client.register_schema(subject, Schema(json.dumps(schema), "AVRO"))

    def send(self, topic: str, schema: Any, records: list[Any], references: dict[str, str] | None = None) -> None:
        """`references` gives the subject whose first version defines each name."""
        named = [SchemaReference(name, subject, 1) for name, subject in (references or {}).items()]
        serialize = AvroSerializer(self.client, Schema(json.dumps(schema), "AVRO", named), conf=BY_TOPIC)
        for record in records:
            self.producer.produce(topic, serialize(record, SerializationContext(topic, MessageField.VALUE)))
        assert self.producer.flush(60) == 0

    def read(self, topic: str, count: int) -> list[Any]:
        """The first records of the topic's first partition."""
        consumer = Consumer({"bootstrap.servers": self.brokers, "group.id": "peer", "fetch.wait.max.ms": 5})
        consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
        messages = consumer.consume(count, 60)
        consumer.close()
        deserialize = AvroDeserializer(self.client, conf=BY_TOPIC)
        return [deserialize(message.value(), SerializationContext(topic, MessageField.VALUE)) for message in messages]


def main() -> None:
    registry = Registry()
    url = registry.serve(None)
    peer = Peer(sys.argv[1], url)
    print(json.dumps({"http": url, "https": registry.serve(tls_context(Path(sys.argv[2])))}), flush=True)
    verbs: Json = {
        "register": peer.register,
        "send": peer.send,
        "read": peer.read,
        "subjects": peer.client.get_subjects,
        "outage": lambda on: setattr(registry, "is_down", on),
    }
    for line in sys.stdin:
        request = json.loads(line, object_hook=from_json)
        print(json.dumps(verbs[request.pop("do")](**request), default=to_json), flush=True)


if __name__ == "__main__":
    main()
