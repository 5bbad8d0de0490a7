package heddle.yarn;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.LongSupplier;
import org.apache.hadoop.yarn.api.records.ResourceBlacklistRequest;
import org.apache.hadoop.yarn.api.records.ResourceRequest;

/**
 * Turns YARN's counts of what is outstanding into Heddle's totals of what was ever wanted. A total is the grants that
 * have been read plus what is outstanding, so a grant that crosses a resent count is part of that count, not extra.
 */
final class Asks {
    /** An ask to send, and what to note once Heddle has it. */
    record Change(Wire.Ask ask, Runnable onApplied) {}

    /** One of the asks in Heddle that stand for a demand. */
    private static final class Slot {
        final String name;
        final Demand demand;
        Wire.Placement placement;
        int total;
        int granted;

        Slot(String name, Demand demand) {
            this.name = name;
            this.demand = demand;
        }

        int waiting() {
            return Math.max(total - granted, 0);
        }
    }

    private final String defaultLabel;
    private final LongSupplier clockNs;
    private final Map<Demand.Key, Demand> demands = new HashMap<>();
    private final Map<Demand, List<Slot>> slotsOf = new HashMap<>();
    private final Map<String, Slot> slots = new HashMap<>();
    private final Set<String> blacklist = new TreeSet<>();
    /** Those whose asks may differ from what they want. A heartbeat looks at no others. */
    private final Set<Demand> unsettled = new LinkedHashSet<>();

    private final Set<Demand> withNews = new HashSet<>();
    private int lastNumber;

    Asks(String defaultLabel, List<Wire.AskState> earlier, LongSupplier clockNs) {
        this.clockNs = clockNs;
        this.defaultLabel = defaultLabel;
        this.lastNumber = earlier.stream()
                .flatMap(ask -> AskName.parse(ask.name()).stream())
                .mapToInt(AskName::number)
                .max()
                .orElse(0);
    }

    void set(ResourceRequest row) {
        Demand demand = demands.computeIfAbsent(Demand.Key.of(row), Demand::new);
        demand.set(row, defaultLabel, clockNs.getAsLong());
        unsettled.add(demand);
    }

    void changeBlacklist(ResourceBlacklistRequest change) {
        if (change == null) return;
        boolean grew = blacklist.addAll(change.getBlacklistAdditions().stream()
                .filter(Nodes::isPossibleName)
                .toList());
        boolean shrank = blacklist.removeAll(new HashSet<>(change.getBlacklistRemovals()));
        if (grew || shrank) unsettled.addAll(demands.values());
    }

    /** False for a container of an ask that this attempt did not make. */
    boolean granted(Wire.Container container) {
        Slot slot = slots.get(container.ask());
        if (slot == null) return false;
        slot.granted++;
        slot.demand.granted(container);
        unsettled.add(slot.demand);
        withNews.add(slot.demand);
        return true;
    }

    void lost(Wire.Container container) {
        Demand demand = slots.get(container.ask()).demand;
        demand.lost(container);
        unsettled.add(demand);
    }

    void told() {
        withNews.forEach(Demand::told);
        withNews.clear();
    }

    /** Heddle will not serve this ask. Describes what was wanted of it, if anything still was. */
    Optional<String> giveUp(String name) {
        Slot slot = slots.get(name);
        if (slot == null || slot.demand.outstanding() == 0) return Optional.empty();
        slot.demand.giveUp();
        unsettled.add(slot.demand);
        Demand.Key key = slot.demand.key;
        return Optional.of("the request for " + Sizes.toYarn(key.size()) + " with priority " + key.priority()
                + " and id " + key.requestId());
    }

    List<Change> changes() {
        List<String> avoided = List.copyOf(blacklist);
        List<Change> changes = new ArrayList<>();
        for (Iterator<Demand> each = unsettled.iterator(); each.hasNext(); ) {
            Demand demand = each.next();
            demand.endDueHolds(clockNs.getAsLong());
            Map<Wire.Placement, Integer> wanted = demand.placements(avoided);
            List<Slot> own = slotsOf.computeIfAbsent(demand, unused -> new ArrayList<>());
            // A container is moved from one ask to another in two calls, since the first ask may just have granted it.
            List<Change> next = cuts(own, wanted);
            if (next.isEmpty()) next = raises(demand, own, wanted);
            if (next.isEmpty() && !demand.isHolding()) each.remove();
            changes.addAll(next);
        }
        return changes;
    }

    private static List<Change> cuts(List<Slot> own, Map<Wire.Placement, Integer> wanted) {
        Map<Wire.Placement, Integer> left = new HashMap<>(wanted);
        List<Change> cuts = new ArrayList<>();
        for (Slot slot : own) {
            if (slot.waiting() == 0) continue;
            int kept = Math.min(slot.waiting(), left.getOrDefault(slot.placement, 0));
            left.merge(slot.placement, -kept, Integer::sum);
            if (kept < slot.waiting()) cuts.add(change(slot, slot.placement, kept));
        }
        return cuts;
    }

    /** An application has a bounded number of asks, so one that waits for nothing is used again. */
    private List<Change> raises(Demand demand, List<Slot> own, Map<Wire.Placement, Integer> wanted) {
        Map<Wire.Placement, Integer> missing = new LinkedHashMap<>(wanted);
        Map<Wire.Placement, Slot> busy = new HashMap<>();
        Deque<Slot> idle = new ArrayDeque<>();
        for (Slot slot : own) {
            if (slot.waiting() > 0) {
                missing.merge(slot.placement, -slot.waiting(), Integer::sum);
                busy.put(slot.placement, slot);
            } else if (slot.granted < Wire.CONTAINERS_PER_ASK / 2) {
                idle.add(slot);
            }
        }
        List<Change> raises = new ArrayList<>();
        missing.forEach((placement, count) -> {
            if (count == 0) return;
            Slot slot = busy.get(placement);
            if (slot == null || slot.total == Wire.CONTAINERS_PER_ASK)
                slot = idle.isEmpty() ? newSlot(demand) : idle.remove();
            raises.add(change(slot, placement, slot.waiting() + count));
        });
        return raises;
    }

    private Slot newSlot(Demand demand) {
        Slot slot = new Slot(new AskName(demand.key.priority(), demand.key.requestId(), ++lastNumber).text(), demand);
        slots.put(slot.name, slot);
        slotsOf.get(demand).add(slot);
        return slot;
    }

    private static Change change(Slot slot, Wire.Placement placement, int waiting) {
        Demand.Key key = slot.demand.key;
        int total = waiting == 0 ? 0 : (int) Math.min((long) slot.granted + waiting, Wire.CONTAINERS_PER_ASK);
        // In YARN the lower number is the more urgent.
        int priority = -Math.max(-Wire.MAX_PRIORITY, Math.min(key.priority(), Wire.MAX_PRIORITY));
        Wire.Ask ask = total == 0
                ? Wire.Ask.cancelling(slot.name)
                : new Wire.Ask(slot.name, total, key.size(), Sizes.toHeddle(key.execution()), priority, placement);
        return new Change(ask, () -> {
            slot.total = total;
            slot.placement = placement;
        });
    }
}
