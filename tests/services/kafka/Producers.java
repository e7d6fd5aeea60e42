import com.fasterxml.jackson.databind.JsonNode;

import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.serialization.ByteArraySerializer;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;

/** Writes messages with Java's producer, so with its partitioner and its codecs. */
final class Producers {
    private final String address;

    /** By topic, those whose transaction has been left open. */
    private final Map<String, Producer<byte[], byte[]>> open = new HashMap<>();

    /** For requests with neither properties nor a transaction, which are the most. */
    private final Producer<byte[], byte[]> plain;

    Producers(String address) {
        this.address = address;
        plain = connect(Map.of());
    }

    /**
     * Sends the request's `messages`, with the producer's `properties`. A `transaction` is
     * `commit`, `abort` or `open`.
     */
    void send(String topic, JsonNode request) throws Exception {
        String transaction = request.path("transaction").asText();
        Map<String, String> properties = Requests.texts(request.path("properties"));
        if (!transaction.isEmpty()) {
            properties.put("transactional.id", "test-" + topic);
        }
        Producer<byte[], byte[]> producer = properties.isEmpty() ? plain : connect(properties);
        if (!transaction.isEmpty()) {
            producer.initTransactions();
            producer.beginTransaction();
        }
        List<Future<RecordMetadata>> receipts = new ArrayList<>();
        for (JsonNode message : request.path("messages")) {
            receipts.add(producer.send(record(topic, message)));
        }
        producer.flush();
        for (Future<RecordMetadata> receipt : receipts) {
            receipt.get();
        }
        if (transaction.equals("open")) {
            open.put(topic, producer);
        } else if (producer != plain) {
            close(producer, transaction);
        }
    }

    private Producer<byte[], byte[]> connect(Map<String, String> properties) {
        Map<String, Object> settings = new HashMap<>(properties);
        settings.put("bootstrap.servers", address);
        settings.put("retry.backoff.ms", "10");
        return new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
    }

    /** Ends the topic's open transaction with `commit` or `abort`. */
    void end(String topic, String transaction) {
        close(open.remove(topic), transaction);
    }

    private static void close(Producer<byte[], byte[]> producer, String transaction) {
        if (transaction.equals("commit")) {
            producer.commitTransaction();
        } else if (transaction.equals("abort")) {
            producer.abortTransaction();
        }
        producer.close();
    }

    /** A message may have `key`, `value`, `partition`, `timestamp`, and `headers` as pairs. */
    private static ProducerRecord<byte[], byte[]> record(String topic, JsonNode message) {
        ProducerRecord<byte[], byte[]> record =
                new ProducerRecord<>(
                        topic,
                        message.has("partition") ? message.get("partition").asInt() : null,
                        message.has("timestamp") ? message.get("timestamp").asLong() : null,
                        bytes(message.path("key")),
                        bytes(message.path("value")));
        for (JsonNode header : message.path("headers")) {
            record.headers().add(header.get(0).asText(), bytes(header.get(1)));
        }
        return record;
    }

    /** Text, a list of bytes, or null. */
    private static byte[] bytes(JsonNode node) {
        if (!node.isArray()) {
            return node.isTextual() ? node.asText().getBytes(StandardCharsets.UTF_8) : null;
        }
        byte[] bytes = new byte[node.size()];
        for (int at = 0; at < bytes.length; at++) {
            bytes[at] = (byte) node.get(at).asInt();
        }
        return bytes;
    }
}
