import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

import java.io.File;
import java.io.IOException;
import java.io.Writer;
import java.nio.file.Files;

/** Runs `keyed` or `wordcount` on a standalone cluster that has these classes on its class path. */
public final class OnCluster {
    /** Arguments: cluster PORT WORKLOAD INPUT [OUTPUT_FOLDER]. */
    public static void main(String[] args) throws Exception {
        Configuration config = new Configuration();
        config.setString("parallelism.default", "2");
        var env =
                StreamExecutionEnvironment.createRemoteEnvironment(
                        "127.0.0.1", Integer.parseInt(args[1]), config);
        env.getConfig().enableObjectReuse();
        boolean isWords = args[2].equals("wordcount");
        Path input = new Path(args[3]);
        var totals =
                Baseline.totals(isWords ? Baseline.words(env, input) : Baseline.euros(env, input));
        if (args.length > 4) {
            totals = totals.map(new WriteCsv(args[4], isWords ? "word,n" : "user,eur"));
        }
        Baseline.count(totals);
        Baseline.execute(env, args[2]);
    }

    /** Writes files as Weir's sink names them, so that one check serves both. */
    private static final class WriteCsv
            extends RichMapFunction<Tuple2<String, Long>, Tuple2<String, Long>> {
        private final String folder;
        private final String header;
        private transient Writer file;

        WriteCsv(String folder, String header) {
            this.folder = folder;
            this.header = header;
        }

        @Override
        public void open(OpenContext context) throws IOException {
            int subtask = getRuntimeContext().getTaskInfo().getIndexOfThisSubtask();
            var parent = Files.createDirectories(new File(folder).toPath());
            file = Files.newBufferedWriter(parent.resolve("part-" + subtask + "-0.csv"));
            file.write(header + "\n");
        }

        @Override
        public Tuple2<String, Long> map(Tuple2<String, Long> total) throws IOException {
            file.write(total.f0 + "," + total.f1 + "\n");
            return total;
        }

        @Override
        public void close() throws IOException {
            file.close();
        }
    }
}
