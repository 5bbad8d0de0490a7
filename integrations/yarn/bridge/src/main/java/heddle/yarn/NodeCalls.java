package heddle.yarn;

import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.protocolrecords.ContainerUpdateRequest;
import org.apache.hadoop.yarn.api.protocolrecords.ContainerUpdateResponse;
import org.apache.hadoop.yarn.api.protocolrecords.GetContainerStatusesRequest;
import org.apache.hadoop.yarn.api.protocolrecords.GetContainerStatusesResponse;
import org.apache.hadoop.yarn.api.protocolrecords.StartContainerRequest;
import org.apache.hadoop.yarn.api.protocolrecords.StartContainersRequest;
import org.apache.hadoop.yarn.api.protocolrecords.StartContainersResponse;
import org.apache.hadoop.yarn.api.protocolrecords.StopContainersRequest;
import org.apache.hadoop.yarn.api.protocolrecords.StopContainersResponse;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.SerializedException;
import org.apache.hadoop.yarn.api.records.Token;
import org.apache.hadoop.yarn.exceptions.InvalidContainerException;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.security.NMTokenIdentifier;

/**
 * The part of {@link ContainerManagementProtocol}, behind NMClient, that Heddle can serve. Heddle's machines take no
 * calls, so these go to the control plane too: as an operator's, which need no turn in the master's sequence.
 */
final class NodeCalls {
    private interface Action {
        void doTo(ContainerId id) throws YarnException, IOException;
    }

    /** Each container of a call succeeds or fails by itself. */
    private static final class Results {
        final List<ContainerId> done = new ArrayList<>();
        final Map<ContainerId, SerializedException> failed = new HashMap<>();

        void attempt(ContainerId id, Action action) throws IOException {
            try {
                action.doTo(id);
                done.add(id);
            } catch (Refusal refusal) {
                // The client makes the exception anew from its class, which it can do only for a public one.
                failed.put(id, SerializedException.newInstance(new YarnException(refusal.getMessage())));
            } catch (YarnException failure) {
                failed.put(id, SerializedException.newInstance(failure));
            }
        }
    }

    private final Connection heddle;
    private final Configuration conf;
    private final Containers containers;
    private final NodeId node;

    NodeCalls(Connection heddle, UserGroupInformation user, Configuration conf) throws IOException {
        var token = Tokens.find(user, new NMTokenIdentifier())
                .orElseThrow(() -> new IOException("The NM token did not come from Heddle"));
        this.heddle = heddle;
        this.conf = conf;
        this.containers = new Containers(token.identifier().getApplicationAttemptId(), token.app());
        this.node = token.identifier().getNodeId();
    }

    public StartContainersResponse startContainers(StartContainersRequest request) throws IOException {
        Results results = new Results();
        for (StartContainerRequest start : request.getStartContainerRequests())
            results.attempt(
                    Tokens.containerOf(start.getContainerToken()).getContainerID(),
                    id -> start(id, start.getContainerLaunchContext()));
        return StartContainersResponse.newInstance(new HashMap<>(), results.done, results.failed);
    }

    public StopContainersResponse stopContainers(StopContainersRequest request) throws IOException {
        Results results = new Results();
        for (ContainerId each : request.getContainerIds())
            results.attempt(each, id -> {
                if (!read(id).isFinished()) allocate("release", Containers.heddleId(id));
            });
        return StopContainersResponse.newInstance(results.done, results.failed);
    }

    public GetContainerStatusesResponse getContainerStatuses(GetContainerStatusesRequest request) throws IOException {
        Results results = new Results();
        List<ContainerStatus> statuses = new ArrayList<>();
        for (ContainerId each : request.getContainerIds())
            results.attempt(each, id -> statuses.add(containers.status(read(id))));
        return GetContainerStatusesResponse.newInstance(statuses, results.failed);
    }

    /** Heddle tells a master of an update only once the machine has applied it, so nothing is left to do. */
    public ContainerUpdateResponse updateContainer(ContainerUpdateRequest request) throws IOException {
        Results results = new Results();
        for (Token token : request.getContainersToUpdate())
            results.attempt(Tokens.containerOf(token).getContainerID(), id -> {
                if (read(id).isFinished()) throw new InvalidContainerException(id + " has finished");
            });
        return ContainerUpdateResponse.newInstance(results.done, results.failed);
    }

    private void start(ContainerId id, ContainerLaunchContext context) throws YarnException, IOException {
        if (!containers.owns(id)) throw unknown(id);
        Wire.Start start = new Wire.Start(Containers.heddleId(id), Launches.of(context, id, node, conf));
        Connection.Answer<Wire.Reply> answer = allocate("start", start);
        for (Wire.Event event : answer.value().events()) {
            if (!event.type().equals("request.rejected")
                    || !event.field().startsWith("start")
                    || !event.item().equals(start.container())) continue;
            // An earlier copy of this very call started it, and it may even have ended since.
            if (answer.wasRepeated() && (event.code().equals("already-started") || read(id).startedAt() > 0)) return;
            throw new InvalidContainerException("Cannot start " + id + ": " + event.message());
        }
    }

    private Connection.Answer<Wire.Reply> allocate(String field, Object item) throws Refusal, IOException {
        return heddle.post("/apps/" + containers.app() + "/allocate", Map.of(field, List.of(item)), Wire.Reply.class);
    }

    private Wire.Container read(ContainerId id) throws YarnException, IOException {
        return containers.read(heddle, id).orElseThrow(() -> unknown(id));
    }

    private InvalidContainerException unknown(ContainerId id) {
        return new InvalidContainerException(id + " is not a container of " + containers.attempt());
    }
}
