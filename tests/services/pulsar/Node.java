import io.jsonwebtoken.security.Keys;

import org.apache.bookkeeper.conf.ServerConfiguration;
import org.apache.pulsar.broker.PulsarService;
import org.apache.pulsar.broker.ServiceConfiguration;
import org.apache.pulsar.broker.authentication.utils.AuthTokenUtils;
import org.apache.pulsar.broker.namespace.NamespaceService;
import org.apache.pulsar.common.configuration.PulsarConfigurationLoader;
import org.apache.pulsar.common.naming.NamespaceBundle;
import org.apache.pulsar.common.naming.NamespaceName;
import org.apache.pulsar.metadata.bookkeeper.BKCluster;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.Reader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.Properties;

import javax.crypto.SecretKey;

/**
 * What the script `broker` runs. The servers and Java's clients share this process, since starting
 * a JVM takes longer than most tests.
 */
public final class Node {
    private static final SecretKey KEY =
            Keys.hmacShaKeyFor("a key of 32 bytes, for the tests".getBytes(StandardCharsets.UTF_8));

    /** Takes the file of settings, the key store, and then the script's own arguments. */
    public static void main(String[] arguments) {
        try {
            run(arguments);
        } catch (Throwable error) {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
        Runtime.getRuntime().halt(0);
    }

    static String token(String role) {
        return AuthTokenUtils.createToken(KEY, role, Optional.empty());
    }

    private static void run(String[] arguments) throws Exception {
        // The servers log to standard output.
        PrintStream answers = System.out;
        System.setOut(System.err);
        Path home = Files.createDirectories(Path.of(arguments[2], "pulsar").toAbsolutePath());
        int port = Integer.parseInt(arguments[3]);
        Properties settings = new Properties();
        try (Reader file = Files.newBufferedReader(Path.of(arguments[0]))) {
            settings.load(file);
        }
        settings.put("tlsKeyStore", arguments[1]);
        settings.put("tokenSecretKey", "data:;base64," + AuthTokenUtils.encodeKeyBase64(KEY));
        settings.put("brokerClientAuthenticationParameters", token("admin"));
        String metadata = "rocksdb://" + home.resolve("metadata");

        startBookie(settings, metadata, home, port + 6);
        PulsarService second = null;
        if (arguments[4].equals("2")) {
            second = startBroker(settings, metadata, port + 3);
            // With one session of the metadata store, they would take the lead from each other.
            second.getLeaderElectionService().close();
        }
        PulsarService first = startBroker(settings, metadata, port);
        Requests requests = new Requests(port);
        if (second != null) {
            share(first, second);
        }
        answers.println("ready " + ProcessHandle.current().pid());
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8))
                .lines()
                .forEach(line -> answers.println(requests.answer(line)));
    }

    private static void startBookie(Properties settings, String metadata, Path home, int port)
            throws Exception {
        ServerConfiguration bookie = new ServerConfiguration();
        settings.forEach((name, value) -> bookie.setProperty((String) name, value));
        BKCluster.builder()
                .baseServerConfiguration(bookie)
                .metadataServiceUri(metadata)
                .dataDir(home.resolve("bookie").toString())
                .bkPort(port)
                .numBookies(1)
                .build();
    }

    private static PulsarService startBroker(Properties settings, String metadata, int port)
            throws Exception {
        ServiceConfiguration broker =
                PulsarConfigurationLoader.create(settings, ServiceConfiguration.class);
        broker.setMetadataStoreUrl(metadata);
        broker.setBrokerServicePort(Optional.of(port));
        broker.setBrokerServicePortTls(Optional.of(port + 1));
        broker.setWebServicePort(Optional.of(port + 2));
        PulsarService service = new PulsarService(broker);
        service.start();
        return service;
    }

    /**
     * Gives each broker half of the topics. With one session of the metadata store, they would take
     * the topics from each other.
     */
    private static void share(PulsarService first, PulsarService second) throws Exception {
        NamespaceName namespace = NamespaceName.get(Requests.NAMESPACE);
        List<NamespaceBundle> bundles =
                first.getNamespaceService()
                        .getNamespaceBundleFactory()
                        .getBundles(namespace)
                        .getBundles();
        NamespaceService owner = second.getNamespaceService();
        for (NamespaceBundle bundle : bundles) {
            if (owner.getOwnerAsync(bundle).get().isEmpty()) {
                owner.getOwnershipCache().tryAcquiringOwnership(bundle).get();
                owner =
                        (owner == first.getNamespaceService() ? second : first)
                                .getNamespaceService();
            }
        }
    }
}
