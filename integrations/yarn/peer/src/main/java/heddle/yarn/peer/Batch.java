package heddle.yarn.peer;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/** Many masters that each ask for their part of the work at once. */
final class Batch {
    record Work(int containers, double longestRunMs, double deadlineMs) {}

    record Result(int exits, double ms) {}

    private final EventLoop loop;
    private final List<Master> masters = new ArrayList<>();
    private int polling;
    private Result result;

    Batch(Cluster cluster, int masterCount) throws IOException {
        loop = cluster.loop;
        for (int i = 0; i < masterCount; i++) masters.add(cluster.newMaster());
        cluster.fleet.spreadHeartbeats();
    }

    /** Returns when the last exit has been read, or at the deadline. */
    Result run(Work work, double pollMs) {
        double startMs = EventLoop.nowMs();
        return loop.await(done -> {
            Runnable conclude = () -> conclude(startMs, done);
            loop.at(startMs + work.deadlineMs(), conclude);
            for (Master master : masters) {
                master.ask(work.containers() / masters.size(), () -> Math.random() * work.longestRunMs());
                polling++;
                master.pollUntil(() -> result != null || master.hasAllGrants() && master.hasAllExits(), pollMs, () -> {
                    if (--polling == 0) conclude.run();
                });
            }
        });
    }

    /** Lets whatever the deadline cut off run out, so that the next measurement has an idle fleet. */
    void finish() {
        while (polling > 0) loop.pause(1);
        for (Master master : masters) master.withdraw();
        for (Master master : masters) {
            master.awaitPoll(master::hasAllExits, 1);
            master.finish();
        }
    }

    private void conclude(double startMs, Consumer<Result> done) {
        if (result != null) return;
        result = new Result(masters.stream().mapToInt(Master::exitsRead).sum(), EventLoop.nowMs() - startMs);
        done.accept(result);
    }
}
