package heddle.yarn.conformance;

import java.security.PrivilegedAction;
import java.security.PrivilegedExceptionAction;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.service.Service;
import org.apache.hadoop.yarn.api.ApplicationMasterProtocol;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.protocolrecords.RegisterApplicationMasterResponse;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.ContainerSubState;
import org.apache.hadoop.yarn.api.records.ContainerUpdateType;
import org.apache.hadoop.yarn.api.records.ExecutionType;
import org.apache.hadoop.yarn.api.records.ExecutionTypeRequest;
import org.apache.hadoop.yarn.api.records.NodeReport;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.UpdateContainerError;
import org.apache.hadoop.yarn.api.records.UpdateContainerRequest;
import org.apache.hadoop.yarn.api.records.UpdatedContainer;
import org.apache.hadoop.yarn.client.ClientRMProxy;
import org.apache.hadoop.yarn.client.api.AMRMClient;
import org.apache.hadoop.yarn.client.api.AMRMClient.ContainerRequest;
import org.apache.hadoop.yarn.client.api.NMClient;
import org.apache.hadoop.yarn.client.api.NMTokenCache;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.util.Records;

/** An unmanaged application and its master, made of Hadoop's own clients, with all that the master has been told. */
final class App {
    private static final List<App> OPEN = new ArrayList<>();
    private static final AtomicLong REQUEST_IDS = new AtomicLong();

    final Cluster cluster;
    final Configuration conf;
    final ApplicationId id;
    final UserGroupInformation user;
    final AMRMClient<ContainerRequest> scheduler = AMRMClient.createAMRMClient();
    final NMClient nodes = NMClient.createNMClient();

    final List<Container> granted = new ArrayList<>();
    final Map<ContainerId, ContainerStatus> completed = new HashMap<>();
    final List<UpdatedContainer> updated = new ArrayList<>();
    final List<UpdateContainerError> errors = new ArrayList<>();
    final List<NodeReport> changedNodes = new ArrayList<>();

    private App(Cluster cluster, Configuration conf, ApplicationId id, UserGroupInformation user) {
        this.cluster = cluster;
        this.conf = conf;
        this.id = id;
        OPEN.add(this);
        this.user = user;
        NMTokenCache tokens = new NMTokenCache();
        scheduler.setNMTokenCache(tokens);
        nodes.setNMTokenCache(tokens);
        nodes.cleanupRunningContainersOnStop(false);
        start(scheduler);
        start(nodes);
    }

    static App submitted(Cluster cluster, Configuration conf, Consumer<ApplicationSubmissionContext> adjust)
            throws Exception {
        try (YarnClient client = YarnClient.createYarnClient()) {
            client.init(cluster.conf());
            client.start();
            ApplicationSubmissionContext context = client.createApplication().getApplicationSubmissionContext();
            context.setApplicationName("suite");
            context.setUnmanagedAM(true);
            context.setAMContainerSpec(Records.newRecord(ContainerLaunchContext.class));
            adjust.accept(context);
            ApplicationId id = client.submitApplication(context);
            UserGroupInformation user = UserGroupInformation.createRemoteUser(id.toString());
            user.addToken(Await.value(() -> client.getAMRMToken(id), Objects::nonNull));
            return new App(cluster, conf, id, user);
        }
    }

    /** Another master of this application, with clients of its own. It has yet to register. */
    App successor() {
        return new App(cluster, conf, id, user);
    }

    static App registered(Cluster cluster, Consumer<ApplicationSubmissionContext> adjust) throws Exception {
        App app = submitted(cluster, cluster.conf(), adjust);
        app.register();
        return app;
    }

    static void endAll() throws Exception {
        while (!OPEN.isEmpty()) {
            App app = OPEN.remove(0);
            app.scheduler.stop();
            app.nodes.stop();
            app.cluster.admin().killApplication(app.id);
        }
    }

    void start(Service client) {
        user.doAs((PrivilegedAction<Void>) () -> {
            client.init(conf);
            client.start();
            return null;
        });
    }

    /** For what AMRMClient would refuse to send. */
    ApplicationMasterProtocol protocol() throws Exception {
        return user.doAs((PrivilegedExceptionAction<ApplicationMasterProtocol>)
                () -> ClientRMProxy.createRMProxy(conf, ApplicationMasterProtocol.class));
    }

    RegisterApplicationMasterResponse register() throws Exception {
        return scheduler.registerApplicationMaster("", -1, "");
    }

    ApplicationReport report() throws Exception {
        return cluster.admin().getApplicationReport(id);
    }

    AllocateResponse heartbeat() throws Exception {
        AllocateResponse news = scheduler.allocate(0);
        granted.addAll(news.getAllocatedContainers());
        news.getCompletedContainersStatuses().forEach(status -> completed.put(status.getContainerId(), status));
        updated.addAll(news.getUpdatedContainers());
        errors.addAll(news.getUpdateErrors());
        changedNodes.addAll(news.getUpdatedNodes());
        return news;
    }

    AllocateResponse heartbeatUntil(Predicate<AllocateResponse> isReached) throws Exception {
        return Await.value(this::heartbeat, isReached);
    }

    /** After this, whatever has not been granted is not going to be. */
    AllocateResponse settle() throws Exception {
        heartbeat();
        cluster.settle();
        return heartbeat();
    }

    static Resource size(int memoryMb) {
        return Resource.newInstance(memoryMb, 1);
    }

    /** With an id of its own, for any node. */
    static ContainerRequest.ContainerRequestBuilder request(int memoryMb) {
        return ContainerRequest.newBuilder()
                .capability(size(memoryMb))
                .priority(Priority.newInstance(1))
                .allocationRequestId(REQUEST_IDS.incrementAndGet());
    }

    ContainerRequest.ContainerRequestBuilder requestOn(int memoryMb, String... names) {
        return request(memoryMb)
                .nodes(Stream.of(names).map(cluster::host).toArray(String[]::new))
                .relaxLocality(false);
    }

    ContainerRequest.ContainerRequestBuilder opportunisticOn(int memoryMb, String node) {
        return requestOn(memoryMb, node)
                .executionTypeRequest(ExecutionTypeRequest.newInstance(ExecutionType.OPPORTUNISTIC, true));
    }

    ContainerRequest ask(ContainerRequest.ContainerRequestBuilder builder) {
        ContainerRequest request = builder.build();
        scheduler.addContainerRequest(request);
        return request;
    }

    List<Container> awaitGrants(int count) throws Exception {
        heartbeatUntil(news -> granted.size() >= count);
        return granted;
    }

    Container obtain(ContainerRequest.ContainerRequestBuilder builder) throws Exception {
        ContainerRequest request = ask(builder);
        int before = granted.size();
        Container container = awaitGrants(before + 1).get(before);
        scheduler.removeContainerRequest(request);
        return container;
    }

    static ContainerLaunchContext launch(Map<String, String> environment, String... commands) {
        return ContainerLaunchContext.newInstance(Map.of(), environment, List.of(commands), null, null, null);
    }

    Container start(Container container, String command) throws Exception {
        nodes.startContainer(container, launch(Map.of(), command));
        return container;
    }

    /** A container on node {@code a} whose process runs until it is stopped. */
    Container run(int memoryMb) throws Exception {
        return run(obtain(requestOn(memoryMb, "a")));
    }

    Container run(Container container) throws Exception {
        start(container, "exec sleep 600");
        awaitRunning(container);
        // On YARN, the scheduler hears of it with the node's next heartbeat.
        cluster.settle();
        return container;
    }

    void awaitRunning(Container container) throws Exception {
        Await.equal(() -> onNode(container).getContainerSubState(), ContainerSubState.RUNNING);
    }

    ContainerStatus onNode(Container container) throws Exception {
        return nodes.getContainerStatus(container.getId(), container.getNodeId());
    }

    void awaitSizeOnNode(Container container, long memoryMb) throws Exception {
        Await.equal(() -> onNode(container).getCapability().getMemorySize(), memoryMb);
    }

    int awaitExit(Container container) throws Exception {
        heartbeatUntil(news -> completed.containsKey(container.getId()));
        return completed.get(container.getId()).getExitStatus();
    }

    static UpdateContainerRequest resizing(Container container, int memoryMb) {
        var type = memoryMb < container.getResource().getMemorySize()
                ? ContainerUpdateType.DECREASE_RESOURCE
                : ContainerUpdateType.INCREASE_RESOURCE;
        return UpdateContainerRequest.newInstance(
                container.getVersion(), container.getId(), type, size(memoryMb), null);
    }

    static UpdateContainerRequest retyping(Container container, ExecutionType target) {
        var type = target == ExecutionType.GUARANTEED
                ? ContainerUpdateType.PROMOTE_EXECUTION_TYPE
                : ContainerUpdateType.DEMOTE_EXECUTION_TYPE;
        return UpdateContainerRequest.newInstance(container.getVersion(), container.getId(), type, null, target);
    }

    void resize(Container container, int memoryMb) {
        scheduler.requestContainerUpdate(container, resizing(container, memoryMb));
    }

    void retype(Container container, ExecutionType target) {
        scheduler.requestContainerUpdate(container, retyping(container, target));
    }

    /** The container's next version. */
    UpdatedContainer awaitUpdate(Container container) throws Exception {
        Predicate<UpdatedContainer> isNext =
                update -> update.getContainer().getId().equals(container.getId())
                        && update.getContainer().getVersion() > container.getVersion();
        heartbeatUntil(news -> updated.stream().anyMatch(isNext));
        return updated.stream().filter(isNext).findFirst().orElseThrow();
    }

    Container resized(Container container, int memoryMb) throws Exception {
        resize(container, memoryMb);
        return awaitUpdate(container).getContainer();
    }

    UpdateContainerError awaitError() throws Exception {
        heartbeatUntil(news -> !errors.isEmpty());
        return errors.remove(0);
    }

    static List<String> hostsOf(List<Container> containers) {
        return containers.stream()
                .map(container -> container.getNodeId().getHost())
                .toList();
    }
}
