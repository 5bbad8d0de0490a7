package heddle.yarn.peer;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.SelectableChannel;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.util.ArrayDeque;
import java.util.Comparator;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/**
 * The one thread of the load: every node and master runs on it. The load shares its cores with the ResourceManager,
 * which gets whatever is not spent here on switching threads.
 */
final class EventLoop {
    interface Ready {
        void handle() throws IOException;
    }

    private record Timer(double dueMs, Runnable action) {}

    /** No step of the benchmark takes this long unless it is stuck. */
    private static final double STUCK_MS = 120_000;

    private final Selector selector = Selector.open();
    private final Queue<Timer> timers = new PriorityQueue<>(Comparator.comparingDouble(Timer::dueMs));
    private final Queue<Runnable> deferred = new ArrayDeque<>();

    EventLoop() throws IOException {}

    static double nowMs() {
        return System.nanoTime() / 1e6;
    }

    SelectionKey watch(SelectableChannel channel, int operations, Ready onReady) throws IOException {
        return channel.configureBlocking(false).register(selector, operations, onReady);
    }

    /** Never early, and up to a millisecond late. */
    void at(double dueMs, Runnable action) {
        timers.add(new Timer(dueMs, action));
    }

    /** Runs once everything that has arrived or is due has been handled. */
    void defer(Runnable action) {
        deferred.add(action);
    }

    /** Starts something that ends by calling back, and runs the loop until it has. */
    <T> T await(Consumer<Consumer<T>> start) {
        var result = new CompletableFuture<T>();
        double stuckAtMs = nowMs() + STUCK_MS;
        start.accept(result::complete);
        while (!result.isDone()) {
            if (nowMs() > stuckAtMs) throw new IllegalStateException("the ResourceManager has left work undone");
            turn(stuckAtMs);
        }
        return result.join();
    }

    void pause(double ms) {
        await(done -> at(nowMs() + ms, () -> done.accept(null)));
    }

    void close() throws IOException {
        for (SelectionKey key : selector.keys()) key.channel().close();
        selector.close();
    }

    private void turn(double latestMs) {
        double waitMs = (timers.isEmpty() ? latestMs : timers.peek().dueMs()) - nowMs();
        try {
            if (waitMs > 0 && deferred.isEmpty()) selector.select((long) Math.ceil(waitMs));
            else selector.selectNow();
            for (SelectionKey key : selector.selectedKeys()) ((Ready) key.attachment()).handle();
            selector.selectedKeys().clear();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
        double nowMs = nowMs();
        while (!timers.isEmpty() && timers.peek().dueMs() <= nowMs)
            timers.remove().action().run();
        while (!deferred.isEmpty()) deferred.remove().run();
    }
}
