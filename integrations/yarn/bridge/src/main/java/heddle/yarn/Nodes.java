package heddle.yarn;

import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.hadoop.net.NetUtils;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.NodeReport;
import org.apache.hadoop.yarn.api.records.NodeState;
import org.apache.hadoop.yarn.api.records.NodeUpdateType;
import org.apache.hadoop.yarn.api.records.Resource;

/** Heddle's nodes as YARN's: the host is the node's name, all are in one rack, and none has a NodeManager's port. */
final class Nodes {
    static final String RACK = "/default-rack";
    private static final String PARTITION = "partition";
    private static final Set<String> INTRODUCED = ConcurrentHashMap.newKeySet();

    private Nodes() {}

    static NodeId idOf(String name) {
        return NodeId.newInstance(name, 0);
    }

    static boolean isRack(String location) {
        return location.startsWith("/");
    }

    static boolean isPossibleName(String host) {
        return host.matches("[A-Za-z0-9][A-Za-z0-9._-]{0,62}");
    }

    /** NMClient will not speak of a host that it cannot resolve, and a node's name need not be in any DNS. */
    static void makeResolvable(String name, String address) {
        boolean isNews = INTRODUCED.add(name)
                ? NetUtils.createSocketAddrForHost(name, 0).isUnresolved()
                : NetUtils.getStaticResolution(name) != null;
        if (isNews) NetUtils.addStaticResolution(name, address);
    }

    /** YARN's {@code gpu} is Heddle's {@code partition=gpu}, and {@code key=value} names any other label. */
    static Map<String, String> labelsOf(String expression) {
        if (expression.isEmpty()) return Map.of();
        String[] parts = expression.split("=", 2);
        return parts.length == 2 ? Map.of(parts[0].strip(), parts[1].strip()) : Map.of(PARTITION, expression);
    }

    static NodeReport report(Wire.Node node) {
        NodeReport report = report(node.name(), node.state());
        report.setHttpAddress(node.address() + ":0");
        report.setCapability(Sizes.toYarn(node.capacity()));
        report.setUsed(Sizes.toYarn(node.guaranteed()));
        report.setNumContainers(node.containers());
        report.setNodeLabels(Stream.ofNullable(node.labels().get(PARTITION)).collect(Collectors.toSet()));
        return report;
    }

    /** A master is told a node's state, but not its size or its use. */
    static NodeReport change(String name, String state) {
        NodeReport report = report(name, state);
        report.setNodeUpdateType(
                switch (report.getNodeState()) {
                    case RUNNING -> NodeUpdateType.NODE_USABLE;
                    case DECOMMISSIONING -> NodeUpdateType.NODE_DECOMMISSIONING;
                    default -> NodeUpdateType.NODE_UNUSABLE;
                });
        return report;
    }

    private static NodeReport report(String name, String state) {
        NodeState translated =
                switch (state) {
                    case "ready" -> NodeState.RUNNING;
                    case "draining" -> NodeState.DECOMMISSIONING;
                    case "drained" -> NodeState.DECOMMISSIONED;
                    case "lost" -> NodeState.LOST;
                    default -> NodeState.UNHEALTHY;
                };
        return NodeReport.newInstance(
                idOf(name),
                translated,
                name + ":0",
                RACK,
                Resource.newInstance(0, 0),
                Resource.newInstance(0, 0),
                0,
                state,
                0);
    }
}
