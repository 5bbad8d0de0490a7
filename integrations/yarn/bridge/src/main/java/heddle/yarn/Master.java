package heddle.yarn;

import java.io.IOException;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateRequest;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.protocolrecords.RegisterApplicationMasterResponse;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.NodeReport;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.exceptions.ApplicationAttemptNotFoundException;
import org.apache.hadoop.yarn.exceptions.InvalidResourceRequestException;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.SchedulerResourceTypes;
import org.apache.hadoop.yarn.util.Records;
import org.apache.hadoop.yarn.util.resource.ResourceUtils;

/** A registered master: turns each of its heartbeats into calls of Heddle's, and Heddle's events into the reply. */
final class Master implements Attempt.Listener {
    /** One to cut asks, one to raise others, and spares for grants that come between. The next heartbeat does the rest. */
    private static final int ROUNDS_PER_HEARTBEAT = 4;

    private static final long NODE_COUNT_LIFE_NS = TimeUnit.SECONDS.toNanos(10);

    private final Connection heddle;
    private final Wire.App app;
    private final Wire.Registration registration;
    private final Containers containers;
    private final QueueLimit limit;
    private final Attempt attempt;
    private final Asks asks;
    private final Holdings holdings;
    private final Updates updates = new Updates();

    private final Map<String, NodeReport> changedNodes = new LinkedHashMap<>();
    private final List<String> refusedAsks = new ArrayList<>();
    /** Ends that a listing told of, and that an event may still repeat. */
    private final Set<String> listedEnds = new HashSet<>();

    private String endOfApp;
    private long replies;
    private long toldCursor;
    private int nodeCount;
    private long nodeCountDueNs = System.nanoTime();

    Master(Connection heddle, Wire.App app, AppName name, Wire.Registration registration) throws Refusal, IOException {
        this.heddle = heddle;
        this.app = app;
        this.registration = registration;
        containers = new Containers(name.attempt(), app.id());
        limit = new QueueLimit(heddle, app);
        attempt = new Attempt(heddle, app.id(), registration);
        asks = new Asks(name.label(), registration.asks(), System::nanoTime);
        holdings = new Holdings(containers, asks);
    }

    /** Withdraws what earlier masters asked for. Only then is the list of what they leave behind final. */
    void takeOver() throws Refusal, IOException {
        if (registration.asks().isEmpty()) return;
        List<Wire.Ask> withdrawn = registration.asks().stream()
                .map(ask -> Wire.Ask.cancelling(ask.name()))
                .toList();
        heddle.post("/apps/" + app.id() + "/allocate", Map.of("asks", withdrawn), Wire.Reply.class);
        containers.live(heddle).forEach(holdings::inherit);
    }

    ApplicationAttemptId id() {
        return containers.attempt();
    }

    RegisterApplicationMasterResponse welcome() {
        var response = Records.newRecord(RegisterApplicationMasterResponse.class);
        response.setMaximumResourceCapability(limit.largest());
        response.setQueue(ClientCalls.queueOf(app));
        response.setSchedulerResourceTypes(EnumSet.of(SchedulerResourceTypes.MEMORY, SchedulerResourceTypes.CPU));
        response.setResourceTypes(ResourceUtils.getResourcesTypeInfo());
        holdings.tell(response);
        return response;
    }

    /** If this throws, what it has read is kept for the next reply, and the client sends the same changes again. */
    AllocateResponse heartbeat(AllocateRequest request) throws YarnException, IOException {
        // A new request is the proof that the last reply arrived.
        attempt.acknowledge(toldCursor);
        if (attempt.isCutShort()) attempt.exchange(this);
        AllocateChecks.check(request, containers, limit);
        request.getAskList().forEach(asks::set);
        asks.changeBlacklist(request.getResourceBlacklistRequest());
        String call = registration.attempt() + "." + replies;
        for (Wire.Update update : updates.translate(request.getUpdateRequests(), call, holdings, limit))
            attempt.add("update", update, () -> updates.sent(update));
        for (String id : holdings.release(request.getReleaseList())) attempt.add("release", id, () -> {});
        for (int round = 0; round < ROUNDS_PER_HEARTBEAT; round++) {
            for (Asks.Change change : asks.changes()) attempt.add("asks", change.ask(), change.onApplied());
            if (round > 0 && !attempt.hasUnanswered()) break;
            attempt.exchange(this);
        }
        if (endOfApp != null) throw new ApplicationAttemptNotFoundException(endOfApp);
        if (!refusedAsks.isEmpty()) {
            String reasons = String.join("; ", refusedAsks);
            refusedAsks.clear();
            throw new InvalidResourceRequestException(reasons);
        }
        return reply();
    }

    void finish(Wire.Finish finish) throws Refusal, IOException {
        attempt.finish(finish);
    }

    private AllocateResponse reply() throws Refusal, IOException {
        if (System.nanoTime() - nodeCountDueNs >= 0 || !changedNodes.isEmpty()) {
            nodeCount = ClientCalls.metrics(heddle).getNumNodeManagers();
            nodeCountDueNs = System.nanoTime() + NODE_COUNT_LIFE_NS;
        }
        AllocateResponse response = Records.newRecord(AllocateResponse.class);
        response.setNumClusterNodes(nodeCount);
        response.setAvailableResources(attempt.headroom());
        response.setApplicationPriority(Priority.newInstance(app.priority()));
        response.setUpdatedNodes(new ArrayList<>(changedNodes.values()));
        updates.tell(response);
        holdings.tell(response);
        changedNodes.clear();
        toldCursor = attempt.read();
        replies++;
        return response;
    }

    @Override
    public void onEvent(Wire.Event event) {
        Wire.Container container = event.container();
        switch (event.type()) {
            case "container.updated" -> updates.made(
                    container.id(), event.update().ref());
            case "update.denied", "update.cancelled" -> {
                if (event.code().equals("container-ended")) updates.forget(container.id());
                else
                    updates.refused(
                            container.id(), event.update().ref(), event.code(), event.message(), container.version());
            }
            case "request.rejected" -> onRejected(event);
            case "ask.expired" -> giveUp(event.ask(), event.message());
            case "node.changed" -> changedNodes.put(event.node(), Nodes.change(event.node(), event.state()));
            case "app.finished" -> onFinished(event.state(), event.message());
            default -> {}
        }
        if (container != null && !listedEnds.contains(container.id())) observe(container);
    }

    @Override
    public void onListed(Wire.Container container) {
        if (!holdings.isNews(container)) return;
        if (container.isFinished()) listedEnds.add(container.id());
        observe(container);
        updates.judgeBy(container);
    }

    @Override
    public void onListed(Wire.App now) {
        if (now.finishedAt() > 0) onFinished(now.state(), now.message());
        for (Wire.AskState ask : now.asks()) if (ask.expired() > 0) giveUp(ask.name(), "it timed out");
    }

    private void onFinished(String state, String message) {
        endOfApp = "The application has finished as " + state + (message == null ? "" : ": " + message);
    }

    private void observe(Wire.Container container) {
        if (container.isFinished()) updates.forget(container.id());
        holdings.observe(container);
    }

    /** A rejected start is NMClient's to report, and a rejected release is of a container that has ended anyway. */
    private void onRejected(Wire.Event event) {
        if (event.code().equals("app-finished")) endOfApp = event.message();
        else if (event.field().startsWith("asks")) giveUp(event.item(), event.message());
        else if (event.field().startsWith("update"))
            updates.refused(event.item(), event.ref(), event.code(), event.message(), -1);
    }

    private void giveUp(String ask, String reason) {
        asks.giveUp(ask).ifPresent(request -> refusedAsks.add("Heddle has dropped " + request + ": " + reason));
    }
}
