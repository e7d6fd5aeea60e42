import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.java.tuple.Tuple;
import org.apache.flink.streaming.api.datastream.DataStream;

import java.io.IOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;

/** Writes files as Weir's sink does, so that one check serves both. No cell may need quotes. */
final class WriteCsv<T extends Tuple> extends RichMapFunction<T, T> {
    private final String folder;
    private final String[] names;
    private transient Writer file;

    private WriteCsv(String folder, String header) {
        this.folder = folder;
        this.names = header.split(",");
    }

    /** With as many subtasks as the results have, so that each key's stay in order. */
    static <T extends Tuple> DataStream<T> of(DataStream<T> results, String folder, String header) {
        return results.map(new WriteCsv<>(folder, header), results.getType())
                .setParallelism(results.getParallelism());
    }

    @Override
    public void open(OpenContext context) throws IOException {
        int subtask = getRuntimeContext().getTaskInfo().getIndexOfThisSubtask();
        var parent = Files.createDirectories(Path.of(folder));
        file = Files.newBufferedWriter(parent.resolve("part-" + subtask + "-0.csv"));
        file.write(String.join(",", names) + "\n");
    }

    @Override
    public T map(T result) throws IOException {
        for (int at = 0; at < names.length; at++) {
            Object cell = result.getField(at);
            file.append(
                    String.valueOf(
                            names[at].startsWith("window_")
                                    ? Instant.ofEpochMilli((Long) cell)
                                    : cell));
            file.append(at + 1 < names.length ? ',' : '\n');
        }
        return result;
    }

    @Override
    public void close() throws IOException {
        file.close();
    }
}
