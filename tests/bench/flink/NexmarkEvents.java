import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple;
import org.apache.flink.api.java.typeutils.TupleTypeInfo;
import org.apache.flink.core.fs.Path;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonParser;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

import java.time.Duration;
import java.util.List;
import java.util.Set;

/** Reads Nexmark's streams as tuples of only the fields that a query names. */
record NexmarkEvents(StreamExecutionEnvironment env, String folder) {
    private static final Set<String> TEXTS = Set.of("name", "city", "state", "extra");

    <T extends Tuple> DataStream<T> read(String stream, String... fields) {
        var types = new TypeInformation<?>[fields.length];
        boolean[] isText = new boolean[fields.length];
        for (int at = 0; at < fields.length; at++) {
            isText[at] = TEXTS.contains(fields[at]);
            types[at] = isText[at] ? Types.STRING : Types.LONG;
        }
        return Baseline.lines(env, new Path(folder, stream))
                .map(
                        line -> NexmarkEvents.<T>parse(line, fields, isText),
                        new TupleTypeInfo<T>(types));
    }

    /** The same with event time, from the field `ts`. */
    <T extends Tuple> DataStream<T> timed(String stream, String... fields) {
        int time = List.of(fields).indexOf("ts");
        return this.<T>read(stream, fields)
                .assignTimestampsAndWatermarks(
                        WatermarkStrategy.<T>forBoundedOutOfOrderness(Duration.ofSeconds(4))
                                .withTimestampAssigner(
                                        (event, previous) -> event.<Long>getField(time)));
    }

    @SuppressWarnings("unchecked")
    private static <T extends Tuple> T parse(String line, String[] fields, boolean[] isText)
            throws Exception {
        Tuple event = Tuple.newInstance(fields.length);
        try (JsonParser parser = Baseline.JSON.createParser(line)) {
            parser.nextToken();
            for (String field; (field = parser.nextFieldName()) != null; ) {
                parser.nextToken();
                for (int at = 0; at < fields.length; at++) {
                    if (fields[at].equals(field)) {
                        event.setField(
                                isText[at] ? parser.getText() : (Object) parser.getLongValue(), at);
                        break;
                    }
                }
            }
        }
        return (T) event;
    }
}
