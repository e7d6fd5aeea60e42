import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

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
            totals = WriteCsv.of(totals, args[4], isWords ? "word,n" : "user,eur");
        }
        Baseline.count(totals);
        Baseline.execute(env, args[2]);
    }
}
