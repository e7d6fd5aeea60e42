import static java.nio.charset.StandardCharsets.UTF_8;

import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Fills and reads the benchmark's topics, with Kafka's own client. */
public final class Topics {
    /** Arguments: BROKERS fill TOPIC FILE..., or BROKERS read TOPIC. */
    public static void main(String[] args) throws Exception {
        Map<String, Object> config = new HashMap<>(Map.of("bootstrap.servers", args[0]));
        switch (args[1]) {
            case "fill" -> fill(config, args[2], List.of(args).subList(3, args.length));
            case "read" -> read(config, args[2]);
            default -> throw new IllegalArgumentException("unknown verb " + args[1]);
        }
    }

    /** A line is a message with no key. The partitions take turns. */
    private static void fill(Map<String, Object> config, String topic, List<String> files)
            throws Exception {
        config.putAll(Map.of("batch.size", 256 << 10, "linger.ms", 100));
        var text = new StringSerializer();
        try (var producer = new KafkaProducer<>(config, text, text)) {
            int partitions = producer.partitionsFor(topic).size(), sent = 0;
            for (String file : files) {
                try (var lines = Files.newBufferedReader(Path.of(file))) {
                    for (String line; (line = lines.readLine()) != null; ) {
                        producer.send(new ProducerRecord<>(topic, sent++ % partitions, null, line));
                    }
                }
            }
        }
    }

    private static final class Seen {
        long messages;
        byte[] last;
    }

    /** Prints, as JSON lines, how many committed messages each key has and the last one's value. */
    private static void read(Map<String, Object> config, String topic) {
        config.putAll(Map.of("isolation.level", "read_committed", "max.poll.records", 10_000));
        Map<String, Seen> keys = new HashMap<>();
        try (var consumer =
                new KafkaConsumer<>(
                        config, new StringDeserializer(), new ByteArrayDeserializer())) {
            var partitions =
                    consumer.partitionsFor(topic).stream()
                            .map(info -> new TopicPartition(topic, info.partition()))
                            .toList();
            consumer.assign(partitions);
            consumer.seekToBeginning(partitions);
            var ends = consumer.endOffsets(partitions);
            while (partitions.stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
                for (var message : consumer.poll(Duration.ofMillis(100))) {
                    Seen seen = keys.computeIfAbsent(message.key(), key -> new Seen());
                    seen.messages++;
                    seen.last = message.value();
                }
            }
        }
        keys.forEach(
                (key, seen) ->
                        System.out.printf(
                                "{\"key\":\"%s\",\"messages\":%d,\"value\":%s}%n",
                                key, seen.messages, new String(seen.last, UTF_8)));
    }
}
