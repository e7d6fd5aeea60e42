import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;

import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.locks.LockSupport;

/** The twin of jobs/latency.yaml. */
public final class Latency {
    private static final long FLUSH_NANOS = 200_000;

    private static OutputStream output;

    /** Arguments: "latency" FROM_PORT TO_PORT [BUFFER_TIMEOUT_MS]. */
    public static void main(String[] args) throws Exception {
        var env = StreamExecutionEnvironment.createLocalEnvironment(2, Baseline.configuration());
        env.getConfig().enableObjectReuse();
        if (args.length > 3) env.setBufferTimeout(Long.parseLong(args[3]));
        env.socketTextStream("127.0.0.1", Integer.parseInt(args[1]))
                .map(
                        Latency::parse,
                        Types.<Tuple3<String, Long, Long>>TUPLE(
                                Types.STRING, Types.LONG, Types.LONG))
                .setParallelism(1)
                .keyBy(ping -> ping.f0, Types.STRING)
                .reduce((total, next) -> Tuple3.of(next.f0, next.f1, total.f2 + next.f2))
                .map(Latency::send, Types.LONG)
                .sinkTo(new DiscardingSink<>());
        try (var socket = new Socket("127.0.0.1", Integer.parseInt(args[2]))) {
            socket.setTcpNoDelay(true);
            output = new BufferedOutputStream(socket.getOutputStream(), 1 << 16);
            // A system call for each record would take most of a core.
            var job = env.executeAsync("latency").getJobExecutionResult();
            for (; !job.isDone(); output.flush()) LockSupport.parkNanos(FLUSH_NANOS);
            job.get();
            output.flush();
        }
    }

    private static Tuple3<String, Long, Long> parse(String line) {
        String[] cells = line.split(",");
        return Tuple3.of(cells[0], Long.parseLong(cells[1]), Long.parseLong(cells[2]));
    }

    private static long send(Tuple3<String, Long, Long> total) throws IOException {
        output.write(
                (total.f0 + "," + total.f1 + "," + total.f2 + "\n")
                        .getBytes(StandardCharsets.UTF_8));
        return total.f2;
    }
}
