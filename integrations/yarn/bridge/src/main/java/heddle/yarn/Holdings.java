package heddle.yarn;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.protocolrecords.RegisterApplicationMasterResponse;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.ContainerUpdateType;
import org.apache.hadoop.yarn.api.records.ExecutionType;
import org.apache.hadoop.yarn.api.records.NMToken;
import org.apache.hadoop.yarn.api.records.PreemptionContainer;
import org.apache.hadoop.yarn.api.records.PreemptionContract;
import org.apache.hadoop.yarn.api.records.PreemptionMessage;
import org.apache.hadoop.yarn.api.records.PreemptionResourceRequest;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.api.records.StrictPreemptionContract;
import org.apache.hadoop.yarn.api.records.UpdatedContainer;
import org.apache.hadoop.yarn.util.resource.Resources;

/** A master's live containers, and what has happened to them since it was last told. */
final class Holdings {
    private final Containers containers;
    private final Asks asks;
    private final Map<String, Wire.Container> live = new LinkedHashMap<>();
    private final Set<String> underNotice = new HashSet<>();
    private final Set<String> released = new HashSet<>();
    private final Set<String> knownNodes = new HashSet<>();

    private final Set<String> granted = new LinkedHashSet<>();
    /** Each as the master last saw it. */
    private final Map<String, Wire.Container> changed = new LinkedHashMap<>();

    private final List<ContainerStatus> completed = new ArrayList<>();

    /** Serials rise, so any container above this one is a new grant. */
    private long newestSerial;

    Holdings(Containers containers, Asks asks) {
        this.containers = containers;
        this.asks = asks;
    }

    void inherit(Wire.Container container) {
        keep(container);
    }

    boolean isNews(Wire.Container container) {
        return container.serial() > newestSerial || live.containsKey(container.id());
    }

    /** Takes in a container's state, from an event or from a listing. */
    void observe(Wire.Container container) {
        String id = container.id();
        if (container.serial() > newestSerial) {
            newestSerial = container.serial();
            if (asks.granted(container)) {
                granted.add(id);
                live.put(id, container);
            }
        }
        Wire.Container before = live.get(id);
        if (container.isFinished()) {
            complete(container);
        } else if (before != null && container.version() >= before.version()) {
            if (container.version() > before.version() && !granted.contains(id)) changed.putIfAbsent(id, before);
            keep(container);
        }
    }

    /** Null if the master holds no such container. */
    Wire.Container asTold(ContainerId id) {
        String heddleId = Containers.heddleId(id);
        return containers.owns(id) ? changed.getOrDefault(heddleId, live.get(heddleId)) : null;
    }

    /** Heddle's ids of those that are still live. */
    List<String> release(List<ContainerId> ids) {
        List<String> held =
                ids.stream().map(Containers::heddleId).filter(live::containsKey).toList();
        released.addAll(held);
        return held;
    }

    void tell(RegisterApplicationMasterResponse response) {
        knownNodes.clear();
        List<Wire.Container> held = live.values().stream()
                .filter(container -> !granted.contains(container.id()))
                .toList();
        response.setContainersFromPreviousAttempts(
                held.stream().map(containers::grant).toList());
        response.setNMTokensFromPreviousAttempts(tokensForNewNodes(held));
    }

    void tell(AllocateResponse response) {
        List<Wire.Container> grants = granted.stream().map(live::get).toList();
        response.setAllocatedContainers(grants.stream().map(containers::grant).toList());
        response.setNMTokens(tokensForNewNodes(grants));
        response.setUpdatedContainers(
                changed.values().stream().map(this::updateSince).toList());
        response.setCompletedContainersStatuses(new ArrayList<>(completed));
        if (!underNotice.isEmpty()) response.setPreemptionMessage(preemption());
        granted.clear();
        changed.clear();
        completed.clear();
        asks.told();
    }

    private void keep(Wire.Container container) {
        live.put(container.id(), container);
        if (container.deadlineAt() == null) underNotice.remove(container.id());
        else underNotice.add(container.id());
    }

    private void complete(Wire.Container container) {
        String id = container.id();
        live.remove(id);
        changed.remove(id);
        underNotice.remove(id);
        if (granted.remove(id)) asks.lost(container);
        ContainerStatus status = containers.status(container);
        // Heddle has one release. YARN tells a release through the scheduler from a stop through the node.
        if (released.remove(id) && container.outcome().reason().equals("released"))
            status.setExitStatus(ContainerExitStatus.ABORTED);
        completed.add(status);
    }

    private List<NMToken> tokensForNewNodes(List<Wire.Container> held) {
        List<NMToken> tokens = new ArrayList<>();
        for (Wire.Container container : held)
            if (knownNodes.add(container.node())) tokens.add(containers.nodeToken(container));
        return tokens;
    }

    private UpdatedContainer updateSince(Wire.Container before) {
        Container now = containers.grant(live.get(before.id()));
        ContainerUpdateType type;
        if (now.getExecutionType() != Sizes.executionOf(before))
            type = now.getExecutionType() == ExecutionType.GUARANTEED
                    ? ContainerUpdateType.PROMOTE_EXECUTION_TYPE
                    : ContainerUpdateType.DEMOTE_EXECUTION_TYPE;
        else if (Resources.fitsIn(now.getResource(), Sizes.toYarn(before.resources())))
            type = ContainerUpdateType.DECREASE_RESOURCE;
        else type = ContainerUpdateType.INCREASE_RESOURCE;
        return UpdatedContainer.newInstance(type, now);
    }

    /** Heddle spares a victim if the room is freed some other way, which makes every notice YARN's negotiable kind. */
    private PreemptionMessage preemption() {
        Set<PreemptionContainer> victims = new HashSet<>();
        List<PreemptionResourceRequest> room = new ArrayList<>();
        for (String id : underNotice) {
            Container victim = containers.grant(live.get(id));
            victims.add(PreemptionContainer.newInstance(victim.getId()));
            room.add(PreemptionResourceRequest.newInstance(ResourceRequest.newInstance(
                    victim.getPriority(), victim.getNodeId().getHost(), victim.getResource(), 1)));
        }
        return PreemptionMessage.newInstance(
                StrictPreemptionContract.newInstance(new HashSet<>()), PreemptionContract.newInstance(room, victims));
    }
}
