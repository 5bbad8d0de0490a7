package heddle.yarn.peer;

import java.io.IOException;
import java.util.function.ToDoubleFunction;
import org.apache.hadoop.yarn.proto.YarnProtos.ContainerProto;

/** One master that times one thing after another on an idle fleet. What is not timed is polled without pause. */
final class Latencies {
    /**
     * The scheduler works in cycles. A sample that began as soon as the one before had ended would always just have
     * missed one, so a random gap comes between them.
     */
    private static final double LONGEST_GAP_MS = 2;

    private final Cluster cluster;
    private final double pollMs;
    private double arrivedAtMs;

    Latencies(Cluster cluster, double pollMs) {
        this.cluster = cluster;
        this.pollMs = pollMs;
    }

    double[] askToGrant(int count) throws IOException {
        return sample(count, master -> {
            leaveGap(master);
            double askedAtMs = EventLoop.nowMs();
            master.ask(1, () -> 0);
            master.awaitPoll(master::hasAllGrants, pollMs);
            return master.repliedAtMs() - askedAtMs;
        });
    }

    double[] growth(int count) throws IOException {
        return sample(count, master -> {
            master.ask(1, () -> Double.POSITIVE_INFINITY);
            master.awaitPoll(master::hasAllGrants, 0);
            ContainerProto container = master.newest();
            SimulatedNode node = cluster.fleet.nodeOf(container);
            node.awaitReport(container.getId());
            leaveGap(master);
            arrivedAtMs = Double.NaN;
            node.onUpdate(grown -> {
                arrivedAtMs = EventLoop.nowMs();
                Slots.require(2, grown.getResource());
            });
            double askedAtMs = EventLoop.nowMs();
            master.askToGrow(container, 2);
            master.awaitPoll(() -> !Double.isNaN(arrivedAtMs), pollMs);
            master.expectExit(container);
            node.exit(container.getId());
            return arrivedAtMs - askedAtMs;
        });
    }

    private double[] sample(int count, ToDoubleFunction<Master> once) throws IOException {
        Master master = cluster.newMaster();
        double[] times = new double[count];
        for (int i = 0; i < count; i++) {
            times[i] = once.applyAsDouble(master);
            master.awaitPoll(master::hasAllExits, 0);
        }
        master.finish();
        return times;
    }

    private static void leaveGap(Master master) {
        double untilMs = EventLoop.nowMs() + Math.random() * LONGEST_GAP_MS;
        master.awaitPoll(() -> EventLoop.nowMs() >= untilMs, 0);
    }
}
