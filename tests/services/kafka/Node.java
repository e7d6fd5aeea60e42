import kafka.server.KafkaConfig;
import kafka.server.KafkaRaftServer;
import kafka.tools.StorageTool;

import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.common.utils.Utils;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.Writer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;

/**
 * What the script `broker` runs. Formatting, the broker and Java's clients share this process,
 * since starting a JVM takes longer than most tests.
 */
public final class Node {
    private static final List<String> LISTENERS =
            List.of("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL", "CONTROLLER");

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

    private static void run(String[] arguments) throws Exception {
        Path home = Files.createDirectories(Path.of(arguments[2], "kafka").toAbsolutePath());
        int port = Integer.parseInt(arguments[3]);
        Properties settings = Utils.loadProps(arguments[0]);
        settings.put("ssl.keystore.location", arguments[1]);
        settings.put("log.dirs", home.resolve("data").toString());
        listen(settings, port);
        for (String setting : List.of(arguments).subList(4, arguments.length)) {
            String[] parts = setting.split("=", 2);
            settings.put(parts[0], parts[1]);
        }
        if (!Files.exists(home.resolve("data"))) {
            format(settings, home.resolve("server.properties"));
        }
        new KafkaRaftServer(KafkaConfig.fromProps(settings, false), Time.SYSTEM).startup();

        Requests requests = new Requests("127.0.0.1:" + port);
        System.out.println("ready " + ProcessHandle.current().pid());
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8))
                .lines()
                .forEach(line -> System.out.println(requests.answer(line)));
    }

    private static void listen(Properties settings, int port) {
        List<String> listeners = new ArrayList<>();
        for (String name : LISTENERS) {
            listeners.add(name + "://127.0.0.1:" + (port + listeners.size()));
        }
        settings.put("listeners", String.join(",", listeners));
        settings.put(
                "controller.quorum.voters",
                "1@127.0.0.1:" + (port + LISTENERS.indexOf("CONTROLLER")));
    }

    private static void format(Properties settings, Path file) throws Exception {
        try (Writer writer = Files.newBufferedWriter(file)) {
            settings.store(writer, null);
        }
        String[] arguments = {
            "format",
            "--config=" + file,
            "--cluster-id=" + new Uuid(1, 1),
            "--add-scram=SCRAM-SHA-256=[name=weir,password=open-sesame]",
            "--add-scram=SCRAM-SHA-512=[name=weir,password=open-sesame]"
        };
        if (StorageTool.execute(arguments, System.err) != 0) {
            throw new IllegalStateException("the folder could not be formatted");
        }
    }
}
