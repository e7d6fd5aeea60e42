import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobgraph.SavepointRestoreSettings;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;

import java.io.IOException;
import java.io.OutputStream;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.Scanner;

/**
 * Flink's way to new code: a warm cluster stops the job with a savepoint, and starts it from that.
 * It does so for each line on standard input, and answers with a line.
 */
public final class Upgrades {
    /** It outlives the jobs, so that no upgrade pays for a new connection. */
    private static OutputStream output;

    /** Arguments: "upgrades" KEYS PORT FOLDER. */
    public static void main(String[] args) throws Exception {
        long keys = Long.parseLong(args[1]);
        String folder = Path.of(args[3]).toUri().toString();
        Configuration config = new Configuration();
        config.setString("rest.bind-address", "127.0.0.1");
        config.setString("rest.bind-port", "0");
        var builder = new MiniClusterConfiguration.Builder().setConfiguration(config);
        try (var socket = new Socket("127.0.0.1", Integer.parseInt(args[2]));
                var cluster = new MiniCluster(builder.setNumSlotsPerTaskManager(2).build())) {
            socket.setTcpNoDelay(true);
            output = socket.getOutputStream();
            cluster.start();
            var id = cluster.submitJob(counting(keys, folder)).get().getJobID();
            for (var orders = new Scanner(System.in); orders.hasNextLine(); orders.nextLine()) {
                JobGraph successor = counting(keys, folder);
                var saved =
                        cluster.stopWithSavepoint(id, folder, false, SavepointFormatType.NATIVE);
                successor.setSavepointRestoreSettings(
                        SavepointRestoreSettings.forPath(saved.get()));
                id = cluster.submitJob(successor).get().getJobID();
                System.out.println("upgraded");
            }
        }
    }

    private static JobGraph counting(long keys, String folder) {
        Configuration config = new Configuration();
        config.setString("execution.checkpointing.dir", folder);
        var env = StreamExecutionEnvironment.getExecutionEnvironment(config).setParallelism(2);
        env.getConfig().enableObjectReuse();
        env.fromSequence(0, 1L << 60)
                .uid("numbers")
                .map(
                        number -> Tuple2.of("user-" + number % keys, 1L),
                        Types.<Tuple2<String, Long>>TUPLE(Types.STRING, Types.LONG))
                .keyBy(count -> count.f0, Types.STRING)
                .reduce((total, next) -> Tuple2.of(total.f0, total.f1 + next.f1))
                .uid("counts")
                .filter(count -> count.f0.endsWith("000"))
                .map(Upgrades::send, Types.LONG)
                .sinkTo(new DiscardingSink<>());
        return env.getStreamGraph().getJobGraph();
    }

    private static synchronized long send(Tuple2<String, Long> count) throws IOException {
        output.write((count.f0 + "," + count.f1 + "\n").getBytes(StandardCharsets.UTF_8));
        return count.f1;
    }
}
