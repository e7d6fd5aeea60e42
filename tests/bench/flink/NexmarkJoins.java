import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.api.java.tuple.Tuple4;
import org.apache.flink.streaming.api.functions.co.KeyedCoProcessFunction;
import org.apache.flink.util.Collector;

import java.util.ArrayList;

/** The twins of the functions in guest-examples/nexmark/src/joins.rs. */
final class NexmarkJoins {
    /** Auctions are (seller, id, category), and persons (id, name, city, state). */
    static final class Suggest
            extends KeyedCoProcessFunction<
                    Long,
                    Tuple3<Long, Long, Long>,
                    Tuple4<Long, String, String, String>,
                    Tuple4<String, String, String, Long>> {
        private transient ValueState<Tuple3<String, String, String>> person;
        private transient ListState<Long> waiting;

        @Override
        public void open(OpenContext context) {
            person =
                    getRuntimeContext()
                            .getState(
                                    new ValueStateDescriptor<>(
                                            "person",
                                            Types.TUPLE(Types.STRING, Types.STRING, Types.STRING)));
            waiting =
                    getRuntimeContext()
                            .getListState(new ListStateDescriptor<>("waiting", Types.LONG));
        }

        @Override
        public void processElement1(
                Tuple3<Long, Long, Long> auction,
                Context context,
                Collector<Tuple4<String, String, String, Long>> out)
                throws Exception {
            var seller = person.value();
            if (seller == null) waiting.add(auction.f1);
            else out.collect(Tuple4.of(seller.f0, seller.f1, seller.f2, auction.f1));
        }

        @Override
        public void processElement2(
                Tuple4<Long, String, String, String> seller,
                Context context,
                Collector<Tuple4<String, String, String, Long>> out)
                throws Exception {
            for (Long auction : waiting.get())
                out.collect(Tuple4.of(seller.f1, seller.f2, seller.f3, auction));
            waiting.clear();
            person.update(Tuple3.of(seller.f1, seller.f2, seller.f3));
        }
    }

    /**
     * Bids are (auction, price, ts), auctions (id, category, ts, expires), and results (category,
     * price, 1).
     */
    static final class Settle
            extends KeyedCoProcessFunction<
                    Long,
                    Tuple3<Long, Long, Long>,
                    Tuple4<Long, Long, Long, Long>,
                    Tuple3<Long, Long, Long>> {
        private transient ValueState<Tuple4<Long, Long, Long, Long>> auction;
        private transient ValueState<Long> best;
        private transient ListState<Tuple2<Long, Long>> early;

        @Override
        public void open(OpenContext context) {
            var runtime = getRuntimeContext();
            auction =
                    runtime.getState(
                            new ValueStateDescriptor<>(
                                    "auction",
                                    Types.TUPLE(Types.LONG, Types.LONG, Types.LONG, Types.LONG)));
            best = runtime.getState(new ValueStateDescriptor<>("best", Types.LONG));
            early =
                    runtime.getListState(
                            new ListStateDescriptor<>(
                                    "early", Types.TUPLE(Types.LONG, Types.LONG)));
        }

        private void offer(Tuple4<Long, Long, Long, Long> open, long price, long time)
                throws Exception {
            if (time < open.f2 || time > open.f3) return;
            Long known = best.value();
            if (known == null || known < price) best.update(price);
        }

        @Override
        public void processElement1(
                Tuple3<Long, Long, Long> bid,
                Context context,
                Collector<Tuple3<Long, Long, Long>> out)
                throws Exception {
            var open = auction.value();
            if (open != null) {
                offer(open, bid.f1, bid.f2);
            } else {
                context.timerService().registerEventTimeTimer(bid.f2 / 1000 * 1000 + 999);
                early.add(Tuple2.of(bid.f1, bid.f2));
            }
        }

        @Override
        public void processElement2(
                Tuple4<Long, Long, Long, Long> open,
                Context context,
                Collector<Tuple3<Long, Long, Long>> out)
                throws Exception {
            for (var bid : early.get()) offer(open, bid.f0, bid.f1);
            early.clear();
            context.timerService().registerEventTimeTimer(open.f3);
            auction.update(open.copy());
        }

        @Override
        public void onTimer(
                long now, OnTimerContext context, Collector<Tuple3<Long, Long, Long>> out)
                throws Exception {
            var open = auction.value();
            if (open == null) {
                var later = new ArrayList<Tuple2<Long, Long>>();
                for (var bid : early.get()) if (bid.f1 > now) later.add(bid);
                early.update(later);
            } else if (open.f3 <= now) {
                Long price = best.value();
                if (price != null) out.collect(Tuple3.of(open.f1, price, 1L));
                auction.clear();
                best.clear();
            }
        }
    }
}
