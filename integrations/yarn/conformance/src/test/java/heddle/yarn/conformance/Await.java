package heddle.yarn.conformance;

import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.function.Predicate;

/** Waits for a condition, for far longer than a slow machine needs. */
final class Await {
    private static final Duration PATIENCE = Duration.ofSeconds(Long.getLong("patienceSeconds", 60));
    private static final long POLL_MS = 25;

    private Await() {}

    static <T> T value(Callable<T> read, Predicate<T> isReady) throws Exception {
        long deadlineNs = System.nanoTime() + PATIENCE.toNanos();
        for (; ; Thread.sleep(POLL_MS)) {
            T value = read.call();
            if (isReady.test(value)) return value;
            if (System.nanoTime() - deadlineNs > 0)
                throw new AssertionError("Gave up waiting. The last value was " + value);
        }
    }

    static <T> void equal(Callable<T> read, T expected) throws Exception {
        value(read, expected::equals);
    }

    static void until(Callable<Boolean> condition) throws Exception {
        equal(condition, true);
    }
}
