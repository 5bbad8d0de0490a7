package heddle.yarn;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import org.apache.hadoop.yarn.api.records.ExecutionType;
import org.apache.hadoop.yarn.api.records.ExecutionTypeRequest;
import org.apache.hadoop.yarn.api.records.ResourceRequest;

/**
 * What a master still wants of one priority, request id, size and type. YARN states that as rows: a total, and for each
 * host how many of the total may go there.
 */
final class Demand {
    record Key(int priority, long requestId, Wire.Size size, ExecutionType execution) {
        static Key of(ResourceRequest row) {
            ExecutionTypeRequest type = row.getExecutionTypeRequest();
            return new Key(
                    row.getPriority().getPriority(),
                    row.getAllocationRequestId(),
                    Sizes.toHeddle(row.getCapability()),
                    type == null ? ExecutionType.GUARANTEED : type.getExecutionType());
        }
    }

    final Key key;
    private final Map<String, Count> hosts = new TreeMap<>();
    private Count total = new Count();
    private boolean allowsAnyHost = true;
    private boolean allowsRack;
    private Map<String, String> labels = Map.of();
    /** The host of each grant that the master has not been told of. Its rows, however new, still count these. */
    private final Map<String, String> untold = new HashMap<>();

    Demand(Key key) {
        this.key = key;
    }

    void set(ResourceRequest row, String defaultLabel, long nowNs) {
        String location = row.getResourceName();
        if (ResourceRequest.isAnyLocation(location)) {
            total.set(row.getNumContainers(), nowNs);
            allowsAnyHost = row.getRelaxLocality();
            labels = Nodes.labelsOf(Objects.requireNonNullElse(row.getNodeLabelExpression(), defaultLabel)
                    .strip());
        } else if (location.equals(Nodes.RACK)) {
            allowsRack = row.getRelaxLocality() && row.getNumContainers() > 0;
        } else if (row.getNumContainers() <= 0) {
            hosts.remove(location);
        } else if (Nodes.isPossibleName(location)) {
            hosts.computeIfAbsent(location, unused -> new Count()).set(row.getNumContainers(), nowNs);
        }
    }

    void endDueHolds(long nowNs) {
        total.endHoldIfDue(nowNs);
        hosts.values().forEach(count -> count.endHoldIfDue(nowNs));
    }

    boolean isHolding() {
        return total.isHolding() || hosts.values().stream().anyMatch(Count::isHolding);
    }

    void granted(Wire.Container container) {
        untold.put(container.id(), container.node());
    }

    /** It ended before the master heard of it, so it is wanted again. */
    void lost(Wire.Container container) {
        untold.remove(container.id());
    }

    void told() {
        total.subtract(untold.size());
        for (String host : untold.values())
            if (hosts.containsKey(host)) hosts.get(host).subtract(1);
        untold.clear();
    }

    int outstanding() {
        return Math.max(total.wanted() - untold.size(), 0);
    }

    void giveUp() {
        total = new Count();
    }

    /** How many containers to ask Heddle for under each placement. */
    Map<Wire.Placement, Integer> placements(List<String> avoided) {
        boolean isPinned = !allowsAnyHost && !allowsRack;
        List<List<String>> hands = deal();
        Map<Wire.Placement, Integer> counts = new LinkedHashMap<>();
        for (List<String> hand : hands)
            counts.merge(
                    new Wire.Placement(labels, isPinned ? hand : List.of(), isPinned ? List.of() : hand, avoided),
                    1,
                    Integer::sum);
        int rest = outstanding() - hands.size();
        if (rest > 0 && !isPinned) counts.put(new Wire.Placement(labels, List.of(), List.of(), avoided), rest);
        return counts;
    }

    /**
     * An ask in Heddle has one list of nodes and no count for each. So each host is dealt, like cards, to as many of the
     * wanted containers as its row allows, and then no choice that Heddle makes can put too many on one host.
     */
    private List<List<String>> deal() {
        Map<String, Integer> cards = new TreeMap<>();
        hosts.forEach((host, count) -> cards.put(host, count.wanted()));
        untold.values().forEach(host -> cards.computeIfPresent(host, (name, count) -> count - 1));
        int players = outstanding();
        List<List<String>> hands = new ArrayList<>();
        long dealt = 0;
        for (var host : cards.entrySet()) {
            for (int i = 0; i < Math.min(host.getValue(), players); i++) {
                if (hands.size() < players) hands.add(new ArrayList<>());
                hands.get((int) (dealt++ % players)).add(host.getKey());
            }
        }
        return hands;
    }
}
