import org.apache.flink.api.common.functions.JoinFunction;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.api.java.tuple.Tuple4;
import org.apache.flink.api.java.tuple.Tuple5;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.EventTimeSessionWindows;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

import java.time.Duration;
import java.util.Set;

/** The twins of the jobs in guest-examples/nexmark, step for step, tuned as {@link Baseline} is. */
public final class Nexmark {
    private static final String BID = "auction,bidder,price,ts,extra";
    private static final Set<String> LOCAL = Set.of("OR", "ID", "CA");
    private static final Duration PERIOD = Duration.ofSeconds(10);
    private static final Duration SLIDE = Duration.ofSeconds(2);
    private static final TypeInformation<Tuple2<Long, Long>> PAIR =
            Types.TUPLE(Types.LONG, Types.LONG);
    private static final TypeInformation<Tuple3<Long, Long, Long>> TRIPLE =
            Types.TUPLE(Types.LONG, Types.LONG, Types.LONG);

    private record Query(String header, DataStream<? extends Tuple> results) {}

    /** Arguments: QUERY INPUT OUTPUT_FOLDER PARALLELISM [write]. */
    public static void main(String[] args) throws Exception {
        var env =
                StreamExecutionEnvironment.createLocalEnvironment(
                        Integer.parseInt(args[3]), Baseline.configuration());
        env.getConfig().enableObjectReuse();
        var events = new NexmarkEvents(env, args[1]);
        Query query =
                switch (args[0]) {
                    case "q0" -> new Query(BID, events.read("bids", BID.split(",")));
                    case "q1" -> new Query(BID, euros(events));
                    case "q2" -> new Query("auction,price", watched(events));
                    case "q3" -> new Query("name,city,state,auction", suggestions(events));
                    case "q4" -> new Query("category,price", averages(events));
                    case "q5" -> new Query("auction,bids,window_end", hotItems(events));
                    case "q7" -> new Query(BID, highest(events));
                    case "q8" -> new Query("id,name,window_start", newcomers(events));
                    case "q11" ->
                            new Query("bidder,bids,window_start,window_end", sessions(events));
                    default -> throw new IllegalArgumentException("unknown query " + args[0]);
                };
        if (args.length > 4) Baseline.count(WriteCsv.of(query.results, args[2], query.header));
        else Baseline.count(query.results);
        Baseline.execute(env, args[0]);
    }

    private static DataStream<? extends Tuple> euros(NexmarkEvents events) {
        var bids = events.<Tuple5<Long, Long, Long, Long, String>>read("bids", BID.split(","));
        return bids.map(
                bid -> Tuple5.of(bid.f0, bid.f1, bid.f2 * 908 / 1000, bid.f3, bid.f4),
                bids.getType());
    }

    private static DataStream<? extends Tuple> watched(NexmarkEvents events) {
        return events.<Tuple2<Long, Long>>read("bids", "auction", "price")
                .filter(bid -> bid.f0 % 123 == 0);
    }

    private static DataStream<? extends Tuple> suggestions(NexmarkEvents events) {
        var locals =
                events.<Tuple4<Long, String, String, String>>read(
                                "persons", "id", "name", "city", "state")
                        .filter(person -> LOCAL.contains(person.f3));
        return events.<Tuple3<Long, Long, Long>>read("auctions", "seller", "id", "category")
                .filter(auction -> auction.f2 == 10)
                .connect(locals)
                .keyBy(auction -> auction.f0, person -> person.f0, Types.LONG)
                .process(new NexmarkJoins.Suggest());
    }

    private static DataStream<? extends Tuple> averages(NexmarkEvents events) {
        var auctions =
                events.<Tuple4<Long, Long, Long, Long>>timed(
                        "auctions", "id", "category", "ts", "expires");
        return events.<Tuple3<Long, Long, Long>>timed("bids", "auction", "price", "ts")
                .connect(auctions)
                .keyBy(bid -> bid.f0, auction -> auction.f0, Types.LONG)
                .process(new NexmarkJoins.Settle())
                .keyBy(sales -> sales.f0, Types.LONG)
                .reduce((a, b) -> Tuple3.of(a.f0, a.f1 + b.f1, a.f2 + b.f2))
                .map(sales -> Tuple2.of(sales.f0, sales.f1 / sales.f2), PAIR);
    }

    /** Gives (id, 1) for each bid. */
    private static DataStream<Tuple2<Long, Long>> tallies(NexmarkEvents events, String id) {
        return events.<Tuple2<Long, Long>>timed("bids", id, "ts")
                .map(bid -> Tuple2.of(bid.f0, 1L), PAIR);
    }

    private static Tuple2<Long, Long> add(Tuple2<Long, Long> a, Tuple2<Long, Long> b) {
        return Tuple2.of(a.f0, a.f1 + b.f1);
    }

    private static DataStream<? extends Tuple> hotItems(NexmarkEvents events) {
        WindowFunction<Tuple2<Long, Long>, Tuple3<Long, Long, Long>, Long, TimeWindow> withEnd =
                (id, window, tally, out) ->
                        out.collect(Tuple3.of(id, tally.iterator().next().f1, window.getEnd()));
        return tallies(events, "auction")
                .keyBy(tally -> tally.f0, Types.LONG)
                .window(SlidingEventTimeWindows.of(PERIOD, SLIDE))
                .reduce(Nexmark::add, withEnd, TRIPLE)
                .keyBy(tally -> tally.f2, Types.LONG)
                .window(TumblingEventTimeWindows.of(SLIDE))
                .apply(Nexmark::hottest, TRIPLE);
    }

    private static void hottest(
            Long end,
            TimeWindow window,
            Iterable<Tuple3<Long, Long, Long>> tallies,
            Collector<Tuple3<Long, Long, Long>> out) {
        long most = 0;
        for (var tally : tallies) most = Math.max(most, tally.f1);
        for (var tally : tallies) if (tally.f1 == most) out.collect(tally);
    }

    private static DataStream<? extends Tuple> highest(NexmarkEvents events) {
        return events.<Tuple5<Long, Long, Long, Long, String>>timed("bids", BID.split(","))
                .keyBy(bid -> bid.f0, Types.LONG)
                .window(TumblingEventTimeWindows.of(PERIOD))
                .reduce(Nexmark::higher)
                .windowAll(TumblingEventTimeWindows.of(PERIOD))
                .reduce(Nexmark::higher);
    }

    private static Tuple5<Long, Long, Long, Long, String> higher(
            Tuple5<Long, Long, Long, Long, String> a, Tuple5<Long, Long, Long, Long, String> b) {
        int order = Long.compare(a.f2, b.f2);
        if (order == 0) order = Long.compare(b.f3, a.f3);
        if (order == 0) order = Long.compare(b.f1, a.f1);
        if (order == 0) order = Long.compare(b.f0, a.f0);
        return order < 0 ? b : a;
    }

    private static DataStream<? extends Tuple> newcomers(NexmarkEvents events) {
        var sellers =
                events.<Tuple2<Long, Long>>timed("auctions", "seller", "ts")
                        .keyBy(auction -> auction.f0, Types.LONG)
                        .window(TumblingEventTimeWindows.of(PERIOD))
                        .reduce((first, next) -> first);
        long period = PERIOD.toMillis();
        JoinFunction<Tuple3<Long, String, Long>, Tuple2<Long, Long>, Tuple3<Long, String, Long>>
                pair =
                        (person, seller) ->
                                Tuple3.of(person.f0, person.f1, person.f2 / period * period);
        return events.<Tuple3<Long, String, Long>>timed("persons", "id", "name", "ts")
                .join(sellers)
                .where(person -> person.f0, Types.LONG)
                .equalTo(seller -> seller.f0, Types.LONG)
                .window(TumblingEventTimeWindows.of(PERIOD))
                .apply(pair, Types.TUPLE(Types.LONG, Types.STRING, Types.LONG));
    }

    private static DataStream<? extends Tuple> sessions(NexmarkEvents events) {
        WindowFunction<Tuple2<Long, Long>, Tuple4<Long, Long, Long, Long>, Long, TimeWindow>
                withBounds =
                        (id, window, tally, out) ->
                                out.collect(
                                        Tuple4.of(
                                                id,
                                                tally.iterator().next().f1,
                                                window.getStart(),
                                                window.getEnd()));
        return tallies(events, "bidder")
                .keyBy(tally -> tally.f0, Types.LONG)
                .window(EventTimeSessionWindows.withGap(PERIOD))
                .reduce(
                        Nexmark::add,
                        withBounds,
                        Types.TUPLE(Types.LONG, Types.LONG, Types.LONG, Types.LONG));
    }
}
