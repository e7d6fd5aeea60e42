import static java.nio.charset.StandardCharsets.UTF_8;

import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.AbstractDeserializationSchema;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

import java.io.IOException;
import java.util.Map;

/** The `keyed` workload from one topic to another, exactly once. */
public final class KafkaToKafka {
    private static final Map<String, String> TUNED_CONSUMER = Map.of("max.poll.records", "10000");
    private static final Map<String, String> TUNED_PRODUCER =
            Map.of("batch.size", "524288", "linger.ms", "100");

    /** Arguments: kafka BROKERS FROM_TOPIC TO_TOPIC FOLDER PARALLELISM default|tuned. */
    public static void main(String[] args) throws Exception {
        String brokers = args[1];
        boolean isTuned = args[6].equals("tuned");
        Configuration config = Baseline.configuration();
        config.setString("execution.checkpointing.interval", "10s");
        config.setString("execution.checkpointing.dir", "file://" + args[4]);
        // With checkpoints, a job that fails would start again for ever.
        config.setString("restart-strategy.type", "none");
        var env =
                StreamExecutionEnvironment.createLocalEnvironment(
                        Integer.parseInt(args[5]), config);
        env.getConfig().enableObjectReuse();
        var source = source(brokers, args[2], isTuned);
        var bids = env.fromSource(source, WatermarkStrategy.noWatermarks(), "bids");
        Baseline.totals(bids.map(new Baseline.ToEuros())).sinkTo(sink(brokers, args[3], isTuned));

        // This returns once the cluster is up and has accepted the job.
        var job = env.executeAsync("kafka");
        long before = cpuMillis();
        var result = job.getJobExecutionResult().get();
        System.out.println("job_cpu_ms " + (cpuMillis() - before));
        System.out.println("job_ms " + result.getNetRuntime());
    }

    private static KafkaSource<Tuple3<String, Long, Long>> source(
            String brokers, String topic, boolean isTuned) {
        var source =
                KafkaSource.<Tuple3<String, Long, Long>>builder()
                        .setBootstrapServers(brokers)
                        .setTopics(topic)
                        .setStartingOffsets(OffsetsInitializer.earliest())
                        .setBounded(OffsetsInitializer.latest())
                        .setProperty("isolation.level", "read_committed")
                        .setValueOnlyDeserializer(new ReadBid());
        if (isTuned) TUNED_CONSUMER.forEach(source::setProperty);
        return source.build();
    }

    private static KafkaSink<Tuple2<String, Long>> sink(
            String brokers, String topic, boolean isTuned) {
        var messages =
                KafkaRecordSerializationSchema.<Tuple2<String, Long>>builder()
                        .setTopic(topic)
                        .setKeySerializationSchema(new WriteUser())
                        .setValueSerializationSchema(new WriteTotal())
                        .build();
        var sink =
                KafkaSink.<Tuple2<String, Long>>builder()
                        .setBootstrapServers(brokers)
                        .setRecordSerializer(messages)
                        .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
                        .setTransactionalIdPrefix(topic)
                        // Flink's default of an hour is more than a broker allows by default.
                        .setProperty("transaction.timeout.ms", "900000");
        if (isTuned) TUNED_PRODUCER.forEach(sink::setProperty);
        return sink.build();
    }

    private static long cpuMillis() {
        return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toMillis();
    }

    private static final class ReadBid
            extends AbstractDeserializationSchema<Tuple3<String, Long, Long>> {
        @Override
        public Tuple3<String, Long, Long> deserialize(byte[] value) throws IOException {
            return Baseline.readBid(Baseline.JSON.createParser(value));
        }
    }

    private static final class WriteUser implements SerializationSchema<Tuple2<String, Long>> {
        @Override
        public byte[] serialize(Tuple2<String, Long> total) {
            return total.f0.getBytes(UTF_8);
        }
    }

    private static final class WriteTotal implements SerializationSchema<Tuple2<String, Long>> {
        @Override
        public byte[] serialize(Tuple2<String, Long> total) {
            return Baseline.toJson(total).getBytes(UTF_8);
        }
    }
}
