import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;

import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.ListOffsetsOptions;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.admin.ScramCredentialInfo;
import org.apache.kafka.clients.admin.ScramMechanism;
import org.apache.kafka.clients.admin.UserScramCredentialUpsertion;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.IsolationLevel;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.acl.AccessControlEntry;
import org.apache.kafka.common.acl.AclBinding;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.acl.AclPermissionType;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.resource.PatternType;
import org.apache.kafka.common.resource.ResourcePattern;
import org.apache.kafka.common.resource.ResourceType;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;

/**
 * Does what a test asks, with Java's own clients. A request is a line of JSON whose `do` names it,
 * and the answer is a line with `done` or `error`. A change has reached the broker by then.
 */
final class Requests {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final long PATIENCE_MILLIS = 60_000;

    private final Admin admin;
    private final Producers producers;

    Requests(String address) {
        admin = Admin.create(Map.of("bootstrap.servers", address, "retry.backoff.ms", "10"));
        producers = new Producers(address);
    }

    String answer(String line) {
        try {
            return JSON.createObjectNode().putPOJO("done", serve(JSON.readTree(line))).toString();
        } catch (Exception error) {
            return JSON.createObjectNode().put("error", error.toString()).toString();
        }
    }

    private Object serve(JsonNode request) throws Exception {
        String topic = request.path("topic").asText();
        String group = request.path("group").asText();
        int partitions = request.path("partitions").asInt();
        switch (request.path("do").asText()) {
            case "create" -> create(topic, partitions, texts(request.path("config")));
            case "grow" -> grow(topic, partitions);
            case "configure" -> configure(topic, texts(request.path("config")));
            case "trim" -> trim(topic, request.path("offset").asLong());
            case "delete" -> admin.deleteTopics(List.of(topic)).all().get();
            case "commit" -> commit(group, topic, request.path("offsets"));
            case "user" -> addUser(request);
            case "send" -> producers.send(topic, request);
            case "end" -> producers.end(topic, request.path("transaction").asText());
            case "committed" -> {
                return committed(group);
            }
            case "config" -> {
                return config(topic, request.path("name").asText());
            }
            case "ends" -> {
                return ends(topic, partitions, request.path("isolation").asText());
            }
            case "topics" -> {
                return admin.listTopics().names().get();
            }
            default -> throw new IllegalArgumentException("no such request: " + request);
        }
        return true;
    }

    static Map<String, String> texts(JsonNode object) {
        Map<String, String> texts = new HashMap<>();
        object.properties().forEach(entry -> texts.put(entry.getKey(), entry.getValue().asText()));
        return texts;
    }

    private void create(String topic, int partitions, Map<String, String> config) throws Exception {
        NewTopic wanted =
                new NewTopic(topic, Optional.of(partitions), Optional.empty()).configs(config);
        admin.createTopics(List.of(wanted)).all().get();
        awaitPartitions(topic, partitions);
    }

    private void grow(String topic, int partitions) throws Exception {
        admin.createPartitions(Map.of(topic, NewPartitions.increaseTo(partitions))).all().get();
        awaitPartitions(topic, partitions);
    }

    private void awaitPartitions(String topic, int partitions) throws Exception {
        await(() -> admin.listTopics().names().get().contains(topic));
        await(() -> ends(topic, partitions, "READ_UNCOMMITTED") >= 0);
    }

    /**
     * The sum of the offsets at which a reader of this isolation level finds the partitions' ends.
     */
    private long ends(String topic, int partitions, String isolation) throws Exception {
        Map<TopicPartition, OffsetSpec> wanted = new HashMap<>();
        for (int partition = 0; partition < partitions; partition++) {
            wanted.put(new TopicPartition(topic, partition), OffsetSpec.latest());
        }
        ListOffsetsOptions options = new ListOffsetsOptions(IsolationLevel.valueOf(isolation));
        return admin.listOffsets(wanted, options).all().get().values().stream()
                .mapToLong(end -> end.offset())
                .sum();
    }

    private void configure(String topic, Map<String, String> config) throws Exception {
        for (Map.Entry<String, String> setting : config.entrySet()) {
            ConfigEntry entry = new ConfigEntry(setting.getKey(), setting.getValue());
            AlterConfigOp change = new AlterConfigOp(entry, AlterConfigOp.OpType.SET);
            admin.incrementalAlterConfigs(Map.of(resource(topic), List.of(change))).all().get();
            await(() -> entry.value().equals(config(topic, entry.name())));
        }
    }

    private String config(String topic, String name) throws Exception {
        ConfigResource resource = resource(topic);
        return admin.describeConfigs(List.of(resource)).all().get().get(resource).get(name).value();
    }

    private static ConfigResource resource(String topic) {
        return new ConfigResource(ConfigResource.Type.TOPIC, topic);
    }

    /** Removes the first partition's messages before an offset, as retention would. */
    private void trim(String topic, long offset) throws Exception {
        TopicPartition first = new TopicPartition(topic, 0);
        admin.deleteRecords(Map.of(first, RecordsToDelete.beforeOffset(offset))).all().get();
    }

    private void commit(String group, String topic, JsonNode offsets) throws Exception {
        Map<TopicPartition, OffsetAndMetadata> next = new HashMap<>();
        for (JsonNode offset : offsets) {
            TopicPartition partition = new TopicPartition(topic, next.size());
            next.put(partition, new OffsetAndMetadata(offset.asLong()));
        }
        admin.alterConsumerGroupOffsets(group, next).all().get();
    }

    private Map<String, Long> committed(String group) throws Exception {
        Map<String, Long> offsets = new HashMap<>();
        admin.listConsumerGroupOffsets(group)
                .partitionsToOffsetAndMetadata()
                .get()
                .forEach(
                        (at, next) ->
                                offsets.put(at.topic() + "/" + at.partition(), next.offset()));
        return offsets;
    }

    /**
     * Each of `rights` is as `["topic", "orders", "read"]`. A name that ends in `*` is a prefix.
     */
    private void addUser(JsonNode request) throws Exception {
        String user = request.path("user").asText();
        ScramCredentialInfo scram = new ScramCredentialInfo(ScramMechanism.SCRAM_SHA_256, 4096);
        String password = request.path("password").asText();
        admin.alterUserScramCredentials(
                        List.of(new UserScramCredentialUpsertion(user, scram, password)))
                .all()
                .get();
        await(() -> admin.describeUserScramCredentials().users().get().contains(user));
        for (JsonNode right : request.path("rights")) {
            String name = right.get(1).asText();
            AclBinding binding =
                    new AclBinding(
                            new ResourcePattern(
                                    ResourceType.fromString(right.get(0).asText()),
                                    name.replace("*", ""),
                                    name.endsWith("*")
                                            ? PatternType.PREFIXED
                                            : PatternType.LITERAL),
                            new AccessControlEntry(
                                    "User:" + user,
                                    "*",
                                    AclOperation.fromString(right.get(2).asText()),
                                    AclPermissionType.ALLOW));
            admin.createAcls(List.of(binding)).all().get();
            await(() -> !admin.describeAcls(binding.toFilter()).values().get().isEmpty());
        }
    }

    /** The controller answers a change before the broker has heard of it. */
    private static void await(Callable<Boolean> hasArrived) throws Exception {
        long deadline = System.currentTimeMillis() + PATIENCE_MILLIS;
        ExecutionException refusal = null;
        while (System.currentTimeMillis() < deadline) {
            try {
                if (hasArrived.call()) {
                    return;
                }
            } catch (ExecutionException error) {
                refusal = error;
            }
            Thread.sleep(5);
        }
        throw new IllegalStateException("the change never reached the broker: " + refusal);
    }
}
