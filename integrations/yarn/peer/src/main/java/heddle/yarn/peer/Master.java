package heddle.yarn.peer;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import java.util.function.DoubleSupplier;
import org.apache.hadoop.security.proto.SecurityProtos.TokenProto;
import org.apache.hadoop.yarn.proto.YarnProtos.ContainerLaunchContextProto;
import org.apache.hadoop.yarn.proto.YarnProtos.ContainerProto;
import org.apache.hadoop.yarn.proto.YarnProtos.ContainerStatusProto;
import org.apache.hadoop.yarn.proto.YarnProtos.FinalApplicationStatusProto;
import org.apache.hadoop.yarn.proto.YarnProtos.PriorityProto;
import org.apache.hadoop.yarn.proto.YarnProtos.ResourceRequestProto;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.AllocateRequestProto;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.AllocateResponseProto;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.ContainerUpdateRequestProto;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.ContainerUpdateTypeProto;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.FinishApplicationMasterRequestProto;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.FinishApplicationMasterResponseProto;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.RegisterApplicationMasterRequestProto;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.RegisterApplicationMasterResponseProto;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.StartContainerRequestProto;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.StartContainersRequestProto;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.UpdateContainerRequestProto;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.UpdatedContainerProto;

/**
 * An unmanaged application master. It starts whatever it is granted, and fails unless each container was asked for
 * and is reported once, as a success, after it has run for its time.
 */
final class Master {
    private final EventLoop loop;
    private final NodeClient nodes;
    private final RpcConnection scheduler;
    /** The earliest that each container can end, until its exit is read. */
    private final Map<Long, Double> endsAtMs = new HashMap<>();

    private AllocateRequestProto.Builder next = AllocateRequestProto.newBuilder();
    private DoubleSupplier runMs;
    private ContainerProto newest;
    private double repliedAtMs;
    private int ungranted;
    private int exitsRead;

    Master(EventLoop loop, RpcConnection scheduler, NodeClient nodes) {
        this.loop = loop;
        this.nodes = nodes;
        this.scheduler = scheduler;
        var request = RegisterApplicationMasterRequestProto.newBuilder()
                .setHost("127.0.0.1")
                .build();
        scheduler.await("registerApplicationMaster", request, RegisterApplicationMasterResponseProto.parser());
    }

    /**
     * The count is sent once. It is absolute, and the ResourceManager lowers it with each grant, so a count sent again
     * could cross a grant and ask for too much.
     */
    void ask(int count, DoubleSupplier runMs) {
        this.runMs = runMs;
        ungranted = count;
        setCount(count);
    }

    /** Grants that are already on their way still arrive. */
    void withdraw() {
        setCount(0);
    }

    void askToGrow(ContainerProto container, int slots) {
        next.addUpdateRequests(UpdateContainerRequestProto.newBuilder()
                .setContainerId(container.getId())
                .setContainerVersion(container.getVersion())
                .setUpdateType(ContainerUpdateTypeProto.INCREASE_RESOURCE)
                .setCapability(Slots.of(slots)));
    }

    /** For a container whose run has no end of its own. */
    void expectExit(ContainerProto container) {
        endsAtMs.put(container.getId().getId(), EventLoop.nowMs());
    }

    /** Calls `allocate` at once, and then once in each period until a reply leaves the condition true. */
    void pollUntil(BooleanSupplier isDone, double periodMs, Runnable then) {
        // Timers are half a millisecond late on average.
        double nextAtMs = EventLoop.nowMs() + periodMs - 0.5;
        allocate(() -> {
            if (isDone.getAsBoolean()) then.run();
            else if (nextAtMs <= EventLoop.nowMs()) pollUntil(isDone, periodMs, then);
            else loop.at(nextAtMs, () -> pollUntil(isDone, periodMs, then));
        });
    }

    void awaitPoll(BooleanSupplier isDone, double periodMs) {
        loop.await(done -> pollUntil(isDone, periodMs, () -> done.accept(null)));
    }

    void finish() {
        var request = FinishApplicationMasterRequestProto.newBuilder()
                .setFinalApplicationStatus(FinalApplicationStatusProto.APP_SUCCEEDED);
        scheduler.await("finishApplicationMaster", request.build(), FinishApplicationMasterResponseProto.parser());
    }

    boolean hasAllGrants() {
        return ungranted == 0;
    }

    boolean hasAllExits() {
        return endsAtMs.isEmpty();
    }

    int exitsRead() {
        return exitsRead;
    }

    ContainerProto newest() {
        return newest;
    }

    double repliedAtMs() {
        return repliedAtMs;
    }

    private void setCount(int count) {
        next.addAsk(ResourceRequestProto.newBuilder()
                .setPriority(PriorityProto.newBuilder().setPriority(0))
                .setResourceName("*")
                .setCapability(Slots.of(1))
                .setNumContainers(count));
    }

    private void allocate(Runnable then) {
        AllocateRequestProto request = next.build();
        next = AllocateRequestProto.newBuilder();
        scheduler.call("allocate", request, AllocateResponseProto.parser(), reply -> {
            if (reply.getUpdateErrorsCount() > 0)
                throw new IllegalStateException(reply.getUpdateErrorsList().toString());
            repliedAtMs = EventLoop.nowMs();
            next.setResponseId(reply.getResponseId());
            start(reply.getAllocatedContainersList());
            reply.getUpdatedContainersList().forEach(this::carry);
            reply.getCompletedContainerStatusesList().forEach(this::readExit);
            then.run();
        });
    }

    /** One call for each node. */
    private void start(List<ContainerProto> granted) {
        ungranted -= granted.size();
        if (ungranted < 0) throw new IllegalStateException("granted more than was asked for");
        var byHost = new HashMap<String, StartContainersRequestProto.Builder>();
        for (ContainerProto container : granted) {
            newest = container;
            double ms = runMs.getAsDouble();
            endsAtMs.put(container.getId().getId(), repliedAtMs + ms);
            byHost.computeIfAbsent(container.getNodeId().getHost(), host -> StartContainersRequestProto.newBuilder())
                    .addStartContainerRequest(StartContainerRequestProto.newBuilder()
                            .setContainerToken(container.getContainerToken())
                            .setContainerLaunchContext(
                                    ContainerLaunchContextProto.newBuilder().addCommand(Double.toString(ms))));
        }
        for (var request : byHost.values()) nodes.start().accept(request.build());
    }

    /** Hadoop's auto-update is always later: it starts only now, and then waits for the node's next heartbeat. */
    private void carry(UpdatedContainerProto update) {
        TokenProto token = update.getContainer().getContainerToken();
        nodes.update()
                .accept(ContainerUpdateRequestProto.newBuilder()
                        .addUpdateContainerToken(token)
                        .build());
    }

    private void readExit(ContainerStatusProto status) {
        Double endMs = endsAtMs.remove(status.getContainerId().getId());
        if (endMs == null || endMs > EventLoop.nowMs() || status.getExitStatus() != 0) {
            throw new IllegalStateException("a container did not run to its end: " + status);
        }
        exitsRead++;
    }
}
