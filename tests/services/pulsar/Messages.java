import com.fasterxml.jackson.databind.JsonNode;

import org.apache.pulsar.client.api.AuthenticationFactory;
import org.apache.pulsar.client.api.CompressionType;
import org.apache.pulsar.client.api.Message;
import org.apache.pulsar.client.api.MessageId;
import org.apache.pulsar.client.api.Producer;
import org.apache.pulsar.client.api.ProducerBuilder;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.Reader;
import org.apache.pulsar.client.api.TypedMessageBuilder;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** Writes and reads messages with Java's client. */
final class Messages {
    private final PulsarClient client;

    Messages(String url) throws Exception {
        client =
                PulsarClient.builder()
                        .serviceUrl(url)
                        .authentication(AuthenticationFactory.token(Node.token("admin")))
                        .build();
    }

    /**
     * Sends the `values`, with any `keys` and `compression`, in batches of `batch`. Without that,
     * each is alone, and in chunks if it is too large for the broker.
     */
    void send(String topic, JsonNode request) throws Exception {
        int batch = request.path("batch").asInt();
        ProducerBuilder<byte[]> builder =
                client.newProducer()
                        .topic(topic)
                        .blockIfQueueFull(true)
                        .enableBatching(batch > 0)
                        .enableChunking(batch == 0)
                        .batchingMaxMessages(batch)
                        .batchingMaxPublishDelay(1, TimeUnit.MINUTES)
                        .compressionMinMsgBodySize(0)
                        .compressionType(
                                CompressionType.valueOf(
                                        request.path("compression").asText("NONE")));
        try (Producer<byte[]> producer = builder.create()) {
            List<CompletableFuture<MessageId>> receipts = new ArrayList<>();
            for (JsonNode value : request.path("values")) {
                TypedMessageBuilder<byte[]> message = producer.newMessage();
                if (request.has("keys")) {
                    message.key(request.path("keys").path(receipts.size()).asText());
                }
                byte[] bytes = value.asText().getBytes(StandardCharsets.UTF_8);
                receipts.add(message.value(value.isNull() ? null : bytes).sendAsync());
            }
            producer.flush();
            receipts.forEach(CompletableFuture::join);
        }
    }

    /** The key and the value of each message that one partition has. */
    List<List<String>> read(String partition) throws Exception {
        List<List<String>> all = new ArrayList<>();
        try (Reader<byte[]> reader =
                client.newReader().topic(partition).startMessageId(MessageId.earliest).create()) {
            while (reader.hasMessageAvailable()) {
                Message<byte[]> message = reader.readNext(1, TimeUnit.MINUTES);
                String value = new String(message.getData(), StandardCharsets.UTF_8);
                all.add(Arrays.asList(message.getKey(), value));
            }
        }
        return all;
    }
}
