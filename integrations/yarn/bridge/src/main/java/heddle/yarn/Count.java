package heddle.yarn;

import java.util.concurrent.TimeUnit;

/**
 * The number in one of a master's rows. A master removes its granted requests one by one while another thread sends
 * heartbeats, so a falling number may still include some that were granted. It may as well include new ones, and nothing
 * tells them apart. So what it has above the outstanding is held back until it stops falling.
 */
final class Count {
    /** A time and not a heartbeat, since starting one container between two removals can outlast several heartbeats. */
    static final long HOLD_NS = TimeUnit.SECONDS.toNanos(1);

    private int sent;
    private int wanted;
    private int held;
    private long fellAtNs;

    void set(int number, long nowNs) {
        if (number < sent) fellAtNs = nowNs;
        boolean isFalling = number < sent || (number == sent && isHolding());
        wanted = isFalling ? Math.min(wanted, number) : number;
        held = number - wanted;
        sent = number;
    }

    void endHoldIfDue(long nowNs) {
        if (nowNs - fellAtNs < HOLD_NS) return;
        wanted += held;
        held = 0;
    }

    void subtract(int grants) {
        wanted = Math.max(wanted - grants, 0);
    }

    int wanted() {
        return wanted;
    }

    boolean isHolding() {
        return held > 0;
    }
}
