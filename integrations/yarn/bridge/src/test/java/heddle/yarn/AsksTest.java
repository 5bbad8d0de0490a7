package heddle.yarn;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Against a scheduler that grants whatever it may, at the worst moments. */
class AsksTest {
    private static final List<String> HOSTS = List.of("a", "b", "c", "d");

    private long nowNs;
    private final Asks asks = new Asks("", List.of(), () -> nowNs);
    private final Map<String, Wire.Ask> held = new TreeMap<>();
    private final Map<String, Integer> grantsOfAsk = new HashMap<>();
    private final List<Wire.Container> unread = new ArrayList<>();
    /** The master's rows, by location. */
    private final Map<String, Integer> rows = new TreeMap<>();

    private int serial;

    static IntStream seeds() {
        return IntStream.range(0, 200);
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void pinnedRequestsGetAllThatTheyAskForAndNoMoreOnAnyHost(int seed) {
        Random random = new Random(seed);
        for (int step = 0; step < 40; step++) {
            for (int i = random.nextInt(3); i > 0; i--) {
                rows.merge("*", 1, Integer::sum);
                random.ints(1 + random.nextInt(3), 0, HOSTS.size())
                        .distinct()
                        .forEach(host -> rows.merge(HOSTS.get(host), 1, Integer::sum));
            }
            heartbeat(random, 0.3);
        }
        for (int step = 0; step < 5; step++) {
            nowNs += Count.HOLD_NS;
            heartbeat(random, 1);
        }
        assertThat(rows.get("*")).isZero();
    }

    @Test
    void aMasterMayHaveMoreContainersInItsLifeThanOneAskCan() {
        int batch = Wire.CONTAINERS_PER_ASK / 5;
        for (int i = 0; i < 6; i++) {
            asks.set(row("*", batch, true));
            apply();
            grant(new Random(0), 1);
            assertThat(read()).hasSize(batch);
            asks.told();
        }
        assertThat(held.values()).hasSize(2).allMatch(ask -> ask.count() <= Wire.CONTAINERS_PER_ASK);
    }

    @Test
    void changingHostsForEverUsesTheSameAsk() {
        for (int i = 0; i < 100; i++) {
            asks.set(row("host-" + (i - 1), 0, true));
            asks.set(row("host-" + i, 1, true));
            asks.set(row("*", 1, false));
            apply();
            apply();
        }
        assertThat(held.values()).extracting(ask -> ask.placement().nodes()).containsExactly(List.of("host-99"));
    }

    @Test
    void removingGrantedRequestsOneByOneAsksForNoMore() {
        assertThat(grantsAfter(row("*", 20, true))).hasSize(20);
        for (int left = 19; left >= 0; left--) {
            assertThat(grantsAfter(row("*", left, true))).isEmpty();
            nowNs += Count.HOLD_NS - 1;
            assertThat(grantsAfter()).isEmpty();
            assertThat(grantsAfter(row("*", left, true))).isEmpty();
        }
        nowNs += Count.HOLD_NS;
        assertThat(grantsAfter()).isEmpty();
    }

    @Test
    void newRequestsWithinAFallingCountAreGrantedOnceItRests() {
        assertThat(grantsAfter(row("*", 5, true))).hasSize(5);
        assertThat(grantsAfter(row("*", 3, true))).isEmpty();
        nowNs += Count.HOLD_NS;
        assertThat(grantsAfter()).hasSize(3);
        nowNs += Count.HOLD_NS;
        assertThat(grantsAfter()).isEmpty();
    }

    @Test
    void aCountThatDoesNotFallIsGrantedAtOnce() {
        for (int count : List.of(2, 2, 3))
            assertThat(grantsAfter(row("*", count, true))).hasSize(count);
    }

    @Test
    void aHostsFallingCountDoesNotTakeWhatIsPinnedToAnother() {
        assertThat(grantsAfter(row("a", 10, true), row("*", 10, false))).hasSize(10);
        assertThat(grantsAfter(row("a", 9, true), row("b", 10, true), row("*", 19, false)))
                .extracting(Wire.Container::node)
                .hasSize(10)
                .containsOnly("b");
    }

    /** One heartbeat, on a cluster with room for everything. */
    private List<Wire.Container> grantsAfter(ResourceRequest... changed) {
        for (ResourceRequest row : changed) asks.set(row);
        apply();
        grant(new Random(0), 1);
        List<Wire.Container> news = read();
        apply();
        asks.told();
        return news;
    }

    private void heartbeat(Random random, double chance) {
        rows.forEach((location, count) -> asks.set(row(location, count, !location.equals("*"))));
        List<Wire.Container> news = new ArrayList<>();
        for (int round = 0; round < 4; round++) {
            grant(random, chance);
            apply();
            grant(random, chance);
            news.addAll(read());
        }
        asks.told();
        for (Wire.Container container : news)
            for (String location : List.of("*", container.node()))
                assertThat(rows.merge(location, -1, Integer::sum)).as(location).isNotNegative();
    }

    private void apply() {
        for (Asks.Change change : asks.changes()) {
            held.put(change.ask().name(), change.ask());
            change.onApplied().run();
        }
    }

    private void grant(Random random, double chance) {
        held.forEach((name, ask) -> {
            while (grantsOfAsk.getOrDefault(name, 0) < ask.count() && random.nextDouble() < chance) {
                grantsOfAsk.merge(name, 1, Integer::sum);
                List<String> nodes = ask.placement().nodes().isEmpty()
                        ? HOSTS
                        : ask.placement().nodes();
                String node = nodes.get(random.nextInt(nodes.size()));
                unread.add(new Wire.Container(
                        "c-" + ++serial,
                        "app-1",
                        name,
                        node,
                        node,
                        "allocated",
                        "guaranteed",
                        ask.resources(),
                        0,
                        null,
                        0,
                        0,
                        0,
                        null,
                        null));
            }
        });
    }

    private List<Wire.Container> read() {
        List<Wire.Container> news = List.copyOf(unread);
        unread.clear();
        news.forEach(asks::granted);
        return news;
    }

    private static ResourceRequest row(String location, int count, boolean relaxesLocality) {
        return ResourceRequest.newInstance(
                Priority.newInstance(1), location, Resource.newInstance(1024, 1), count, relaxesLocality);
    }
}
