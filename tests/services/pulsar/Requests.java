import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;

import org.apache.pulsar.client.admin.PulsarAdmin;
import org.apache.pulsar.client.admin.Topics;
import org.apache.pulsar.client.api.AuthenticationFactory;
import org.apache.pulsar.client.api.MessageId;
import org.apache.pulsar.common.policies.data.AuthAction;
import org.apache.pulsar.common.policies.data.ClusterData;
import org.apache.pulsar.common.policies.data.SubscriptionStats;
import org.apache.pulsar.common.policies.data.TenantInfo;

import java.util.Set;

/**
 * Does what a test asks, with Java's own clients. A request is a line of JSON whose `do` names it,
 * and the answer is a line with `done` or `error`.
 */
final class Requests {
    private static final ObjectMapper JSON = new ObjectMapper();
    static final String NAMESPACE = "public/default";

    private final PulsarAdmin admin;
    private final Topics topics;
    private final Messages messages;

    Requests(int port) throws Exception {
        admin =
                PulsarAdmin.builder()
                        .serviceHttpUrl("http://127.0.0.1:" + (port + 2))
                        .authentication(AuthenticationFactory.token(Node.token("admin")))
                        .build();
        topics = admin.topics();
        messages = new Messages("pulsar://127.0.0.1:" + port);
        if (admin.clusters().getClusters().isEmpty()) {
            admin.clusters().createCluster("tests", ClusterData.builder().build());
            TenantInfo tenant = TenantInfo.builder().allowedClusters(Set.of("tests")).build();
            admin.tenants().createTenant("public", tenant);
            admin.namespaces().createNamespace(NAMESPACE, 4);
            grant("weir", AuthAction.consume, AuthAction.produce);
            grant("reader", AuthAction.consume);
            grant("writer", AuthAction.produce);
        }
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
        String subscription = request.path("subscription").asText();
        int partitions = request.path("partitions").asInt();
        switch (request.path("do").asText()) {
            case "create" -> create(topic, partitions, subscription);
            case "grow" -> topics.updatePartitionedTopic(topic, partitions);
            case "limit" -> limit(topic, request.path("bytes").asInt());
            case "subscribe" -> topics.createSubscription(topic, subscription, MessageId.latest);
            case "unsubscribe" -> topics.deleteSubscription(topic, subscription, true);
            case "skip" -> topics.skipAllMessages(topic, subscription);
            case "outrun" -> outrun(topic, subscription, request.path("entries").asLong());
            case "unload" -> topics.unload(topic);
            case "send" -> messages.send(topic, request);
            case "read" -> {
                return messages.read(topic);
            }
            case "backlog" -> {
                SubscriptionStats own =
                        topics.getStats(topic, true).getSubscriptions().get(subscription);
                return own == null ? null : own.getMsgBacklog();
            }
            case "trim" -> {
                topics.trimTopic(topic);
                return topics.getInternalStats(topic).ledgers.size();
            }
            case "topics" -> {
                return topics.getList(NAMESPACE);
            }
            case "token" -> {
                return Node.token(request.path("role").asText());
            }
            default -> throw new IllegalArgumentException("no such request: " + request);
        }
        return true;
    }

    private void grant(String role, AuthAction... actions) throws Exception {
        admin.namespaces().grantPermissionOnNamespace(NAMESPACE, role, Set.of(actions));
    }

    private void create(String topic, int partitions, String subscription) throws Exception {
        if (partitions == 0) {
            topics.createNonPartitionedTopic(topic);
        } else {
            topics.createPartitionedTopic(topic, partitions);
        }
        topics.createSubscription(topic, subscription, MessageId.earliest);
    }

    /** Moves Weir's passing subscriptions on, as a TTL does. */
    private void outrun(String topic, String subscription, long entries) throws Exception {
        for (String name : topics.getSubscriptions(topic)) {
            if (name.startsWith(subscription + "-weir-")) {
                topics.skipMessages(topic, name, entries);
            }
        }
    }

    /** The topic is loaded anew once the policy shows, and so has it for certain. */
    private void limit(String topic, int bytes) throws Exception {
        admin.topicPolicies().setMaxMessageSize(topic, bytes);
        while (admin.topicPolicies().getMaxMessageSize(topic) == null) {
            Thread.sleep(10);
        }
        topics.unload(topic);
    }
}
