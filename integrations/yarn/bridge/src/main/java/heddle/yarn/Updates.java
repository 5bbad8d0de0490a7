package heddle.yarn;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.records.ContainerUpdateType;
import org.apache.hadoop.yarn.api.records.ExecutionType;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.UpdateContainerError;
import org.apache.hadoop.yarn.api.records.UpdateContainerRequest;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A master's changes to its containers, from the request until Heddle has made or refused each. */
final class Updates {
    private static final Logger LOG = LoggerFactory.getLogger(Updates.class);
    private static final String UNKNOWN = "INVALID_CONTAINER_ID";
    private static final String STALE = "INCORRECT_CONTAINER_VERSION_ERROR";
    private static final String OUTSTANDING = "UPDATE_OUTSTANDING_ERROR";
    private static final String OUT_OF_RANGE = "RESOURCE_OUTSIDE_ALLOWED_RANGE";

    private record Pending(UpdateContainerRequest request, Wire.Update update) {}

    private final Map<String, Pending> pending = new HashMap<>();
    private final Set<UpdateContainerError> errors = new LinkedHashSet<>();
    /** Since the last reply. A client whose call fails sends all of its updates again. */
    private final Set<Wire.Update> sent = new HashSet<>();

    /** {@code call} names the heartbeat, and is the same when one that failed is sent again. */
    List<Wire.Update> translate(List<UpdateContainerRequest> requests, String call, Holdings holdings, QueueLimit limit)
            throws Refusal, IOException {
        Map<String, Wire.Update> updates = new LinkedHashMap<>();
        for (UpdateContainerRequest request : requests) {
            Wire.Container container = holdings.asTold(request.getContainerId());
            if (container == null) {
                fail(request, UNKNOWN, -1);
                continue;
            }
            Wire.Update update = updateOf(request, call);
            if (sent.contains(update)) continue;
            if (request.getContainerVersion() != container.version()) {
                fail(request, STALE, container.version());
            } else if (updates.containsKey(container.id()) || conflicts(pending.get(container.id()), update)) {
                fail(request, OUTSTANDING, container.version());
            } else if (update.resources() != null && !isInRange(request, container, limit)) {
                fail(request, OUT_OF_RANGE, container.version());
            } else if (!container.execution().equals(update.execution())) {
                pending.put(container.id(), new Pending(request, update));
                updates.put(container.id(), update);
            }
        }
        return List.copyOf(updates.values());
    }

    private static Wire.Update updateOf(UpdateContainerRequest request, String call) {
        String id = Containers.heddleId(request.getContainerId());
        return switch (request.getContainerUpdateType()) {
            case PROMOTE_EXECUTION_TYPE -> new Wire.Update(
                    id, null, Sizes.toHeddle(ExecutionType.GUARANTEED), call + ".promote");
            case DEMOTE_EXECUTION_TYPE -> new Wire.Update(
                    id, null, Sizes.toHeddle(ExecutionType.OPPORTUNISTIC), call + ".demote");
            default -> {
                Wire.Size size = Sizes.toHeddle(request.getCapability());
                yield new Wire.Update(
                        id,
                        size,
                        null,
                        call + "." + UUID.nameUUIDFromBytes(size.toString().getBytes(UTF_8)));
            }
        };
    }

    /** In Heddle any update replaces the one that waits. In YARN only a new size may, and only in place of growth. */
    private static boolean conflicts(Pending earlier, Wire.Update update) {
        if (earlier == null || earlier.update().equals(update)) return false;
        return earlier.request().getContainerUpdateType() != ContainerUpdateType.INCREASE_RESOURCE
                || update.resources() == null;
    }

    private static boolean isInRange(UpdateContainerRequest request, Wire.Container container, QueueLimit limit)
            throws Refusal, IOException {
        Resource size = request.getCapability();
        if (size.getMemorySize() == 0 || Sizes.isNegative(size)) return false;
        boolean isCharged = request.getContainerUpdateType() == ContainerUpdateType.INCREASE_RESOURCE
                && Sizes.executionOf(container) == ExecutionType.GUARANTEED;
        return !isCharged || limit.allows(size);
    }

    void sent(Wire.Update update) {
        sent.add(update);
    }

    void made(String container, String ref) {
        settle(container, ref);
    }

    void refused(String container, String ref, String code, String message, int version) {
        String reason =
                switch (code) {
                    case "unknown-container", "container-stopping" -> UNKNOWN;
                    case "never-fits", "exceeds-max" -> OUT_OF_RANGE;
                    default -> message == null ? code : code + ": " + message;
                };
        settle(container, ref).ifPresent(request -> fail(request, reason, version));
    }

    void forget(String container) {
        pending.remove(container);
    }

    /** The events were lost, so the container as it is now has to tell how its update ended. */
    void judgeBy(Wire.Container container) {
        Pending awaited = pending.get(container.id());
        if (awaited == null || container.pendingUpdate() != null) return;
        Wire.Update update = awaited.update();
        boolean isMade = update.resources() == null
                ? container.execution().equals(update.execution())
                : Sizes.toYarn(container.resources()).equals(awaited.request().getCapability());
        if (isMade) made(container.id(), update.ref());
        else
            refused(
                    container.id(),
                    update.ref(),
                    "answer-expired",
                    "it was not made, and the reason is no longer kept",
                    container.version());
    }

    void tell(AllocateResponse response) {
        response.setUpdateErrors(new ArrayList<>(errors));
        errors.clear();
        sent.clear();
    }

    /** Empty if the update has been replaced, or was not this attempt's. */
    private Optional<UpdateContainerRequest> settle(String container, String ref) {
        Pending awaited = pending.get(container);
        if (awaited == null || !awaited.update().ref().equals(ref)) return Optional.empty();
        return Optional.of(pending.remove(container).request());
    }

    private void fail(UpdateContainerRequest request, String reason, int version) {
        // AMRMClientAsync has no callback for these.
        LOG.warn("{} of {} failed: {}", request.getContainerUpdateType(), request.getContainerId(), reason);
        UpdateContainerError error = UpdateContainerError.newInstance(reason, request);
        error.setCurrentContainerVersion(version);
        errors.add(error);
    }
}
