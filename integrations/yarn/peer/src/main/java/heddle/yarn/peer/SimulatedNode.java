package heddle.yarn.peer;

import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.hadoop.yarn.proto.YarnProtos.ContainerIdProto;
import org.apache.hadoop.yarn.proto.YarnProtos.ContainerProto;
import org.apache.hadoop.yarn.proto.YarnProtos.ContainerStateProto;
import org.apache.hadoop.yarn.proto.YarnProtos.ContainerStatusProto;
import org.apache.hadoop.yarn.proto.YarnProtos.NodeIdProto;
import org.apache.hadoop.yarn.proto.YarnServerCommonProtos.NodeActionProto;
import org.apache.hadoop.yarn.proto.YarnServerCommonProtos.NodeHealthStatusProto;
import org.apache.hadoop.yarn.proto.YarnServerCommonProtos.NodeStatusProto;
import org.apache.hadoop.yarn.proto.YarnServerCommonServiceProtos.NodeHeartbeatRequestProto;
import org.apache.hadoop.yarn.proto.YarnServerCommonServiceProtos.NodeHeartbeatResponseProto;
import org.apache.hadoop.yarn.proto.YarnServerCommonServiceProtos.RegisterNodeManagerRequestProto;
import org.apache.hadoop.yarn.proto.YarnServerCommonServiceProtos.RegisterNodeManagerResponseProto;
import org.apache.hadoop.yarn.server.api.ResourceTrackerPB;

/** A NodeManager that runs no process. Its heartbeats hold only what the ResourceManager cannot do without. */
final class SimulatedNode {
    private static final NodeHealthStatusProto HEALTHY =
            NodeHealthStatusProto.newBuilder().setIsNodeHealthy(true).build();

    private final EventLoop loop;
    private final RpcConnection tracker;
    private final NodeIdProto id;
    private final Fleet.Options options;
    private final NodeHeartbeatRequestProto keys;
    private final Map<ContainerIdProto, ContainerStatusProto> running = new HashMap<>();
    private final List<ContainerStatusProto> exited = new ArrayList<>();
    private final List<ContainerProto> grown = new ArrayList<>();
    private Consumer<ContainerProto> onUpdate = container -> {};
    private int responseId;
    private boolean isBeating;

    SimulatedNode(EventLoop loop, int port, NodeIdProto id, Fleet.Options options) throws IOException {
        this.loop = loop;
        this.id = id;
        this.options = options;
        tracker = RpcConnection.open(loop, port, ResourceTrackerPB.class);
        var request = RegisterNodeManagerRequestProto.newBuilder()
                .setNodeId(id)
                .setResource(Slots.of(options.slotsPerNode()));
        var reply = tracker.await("registerNodeManager", request.build(), RegisterNodeManagerResponseProto.parser());
        requireNormal(reply.getNodeAction(), reply.getDiagnosticsMessage());
        keys = NodeHeartbeatRequestProto.newBuilder()
                .setLastKnownContainerTokenMasterKey(reply.getContainerTokenMasterKey())
                .setLastKnownNmTokenMasterKey(reply.getNmTokenMasterKey())
                .build();
    }

    /** A run of infinite length lasts until {@link #exit} is called. */
    void start(ContainerIdProto container, double runMs) {
        if (running.size() == options.slotsPerNode()) throw new IllegalStateException(id.getHost() + " is over-full");
        running.put(container, status(container, ContainerStateProto.C_RUNNING).build());
        if (runMs == 0) exit(container);
        else if (Double.isFinite(runMs)) loop.at(EventLoop.nowMs() + runMs, () -> exit(container));
    }

    void grow(ContainerProto container) {
        grown.add(container);
        onUpdate.accept(container);
    }

    void onUpdate(Consumer<ContainerProto> listener) {
        onUpdate = listener;
    }

    void exit(ContainerIdProto container) {
        running.remove(container);
        exited.add(status(container, ContainerStateProto.C_COMPLETE)
                .setExitStatus(0)
                .build());
        if (options.reportsExitsAtOnce()) beatSoon();
    }

    /** Returns once the container runs, and the ResourceManager has answered a heartbeat that says so. */
    void awaitReport(ContainerIdProto container) {
        while (!running.containsKey(container)) loop.pause(0);
        // One that is in flight may be older.
        int laterId = responseId + 2;
        while (responseId < laterId) {
            beatSoon();
            loop.pause(0);
        }
    }

    /** A heartbeat that goes earlier, for an exit, takes the place of this one. */
    void beatIn(double ms) {
        int expectedId = responseId;
        loop.at(EventLoop.nowMs() + ms, () -> {
            if (responseId == expectedId) beatSoon();
        });
    }

    /** Deferred, so that containers which end together share a heartbeat. */
    private void beatSoon() {
        if (isBeating) return;
        isBeating = true;
        loop.defer(this::beat);
    }

    private void beat() {
        var status = NodeStatusProto.newBuilder()
                .setNodeId(id)
                .setResponseId(responseId)
                .setNodeHealthStatus(HEALTHY)
                .addAllContainersStatuses(running.values())
                .addAllContainersStatuses(exited)
                .addAllIncreasedContainers(grown);
        exited.clear();
        grown.clear();
        var request = keys.toBuilder().setNodeStatus(status).build();
        tracker.call("nodeHeartbeat", request, NodeHeartbeatResponseProto.parser(), this::onReply);
    }

    private void onReply(NodeHeartbeatResponseProto reply) {
        requireNormal(reply.getNodeAction(), reply.getDiagnosticsMessage());
        responseId = reply.getResponseId();
        isBeating = false;
        if (options.reportsExitsAtOnce() && !exited.isEmpty()) beatSoon();
        else beatIn(reply.getNextHeartBeatInterval());
    }

    private static ContainerStatusProto.Builder status(ContainerIdProto container, ContainerStateProto state) {
        return ContainerStatusProto.newBuilder().setContainerId(container).setState(state);
    }

    private void requireNormal(NodeActionProto action, String why) {
        if (action != NodeActionProto.NORMAL)
            throw new IllegalStateException(id.getHost() + " must " + action + ": " + why);
    }
}
