package heddle.yarn;

import static heddle.yarn.Unsupported.isGiven;

import java.io.IOException;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateRequest;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ExecutionType;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.exceptions.InvalidContainerReleaseException;
import org.apache.hadoop.yarn.exceptions.InvalidLabelResourceRequestException;
import org.apache.hadoop.yarn.exceptions.InvalidResourceBlacklistRequestException;
import org.apache.hadoop.yarn.exceptions.InvalidResourceRequestException;
import org.apache.hadoop.yarn.exceptions.YarnException;

/** As in YARN, a bad ask, blacklist or release fails the whole call before any of it is done. */
final class AllocateChecks {
    private AllocateChecks() {}

    static void check(AllocateRequest request, Containers containers, QueueLimit limit)
            throws YarnException, IOException {
        Unsupported.refuseIf(isGiven(request.getSchedulingRequests()), "scheduling requests; use container requests");
        Unsupported.warnIf(isGiven(request.getTrackingUrl()), "a tracking URL");
        Unsupported.warnIf(request.getProgress() > 0, "a master's progress");
        Set<Demand.Key> pinned = request.getAskList().stream()
                .filter(row -> ResourceRequest.isAnyLocation(row.getResourceName()) && !row.getRelaxLocality())
                .map(Demand.Key::of)
                .collect(Collectors.toSet());
        for (ResourceRequest row : request.getAskList()) {
            // Withdrawing a request that was refused is how a client gets going again.
            if (row.getNumContainers() == 0) continue;
            checkSize(row, limit);
            if (!ResourceRequest.isAnyLocation(row.getResourceName()))
                checkLocation(row, pinned.contains(Demand.Key.of(row)));
            if (Objects.requireNonNullElse(row.getNodeLabelExpression(), "").matches(".*(&&|\\|\\|).*"))
                throw new InvalidLabelResourceRequestException("A request may have only one label: " + row);
        }
        if (request.getResourceBlacklistRequest() != null)
            checkBlacklist(request.getResourceBlacklistRequest().getBlacklistAdditions());
        for (ContainerId id : request.getReleaseList())
            if (!containers.owns(id))
                throw new InvalidContainerReleaseException(
                        "Cannot release " + id + ", which does not belong to " + containers.attempt());
    }

    private static void checkSize(ResourceRequest row, QueueLimit limit) throws YarnException, IOException {
        Resource size = row.getCapability();
        if (row.getNumContainers() < 0 || Sizes.isNegative(size))
            throw new InvalidResourceRequestException("A request cannot be negative: " + row);
        // YARN would round it up. To Heddle it is a limit, which the process would pass at once.
        if (size.getMemorySize() == 0)
            throw new InvalidResourceRequestException(
                    "A container needs some memory, and Heddle does not round sizes up: " + row);
        if (Demand.Key.of(row).execution() == ExecutionType.GUARANTEED && !limit.allows(size))
            throw new InvalidResourceRequestException(
                    "A container of " + size + " is larger than the queue's max allows: " + limit.largest());
    }

    private static void checkLocation(ResourceRequest row, boolean isPinned) throws YarnException {
        String location = row.getResourceName();
        if (isGiven(row.getNodeLabelExpression()))
            throw new InvalidLabelResourceRequestException("Only the row for any host may have a label: " + row);
        if (Nodes.isRack(location)) {
            boolean isWanted = row.getRelaxLocality() && !location.equals(Nodes.RACK);
            Unsupported.refuseIf(isWanted && isPinned, "pinning to the rack " + location + "; use a label");
            Unsupported.warnIf(isWanted, "a preference for a rack");
        } else if (isPinned && !Nodes.isPossibleName(location)) {
            throw new InvalidResourceRequestException("No node of Heddle's can have the name \"" + location + "\"");
        }
    }

    private static void checkBlacklist(List<String> additions) throws YarnException {
        if (additions.contains(ResourceRequest.ANY))
            throw new InvalidResourceBlacklistRequestException("Cannot add * to the blacklist");
        Unsupported.refuseIf(additions.stream().anyMatch(Nodes::isRack), "blacklisting a rack; name its hosts");
    }
}
