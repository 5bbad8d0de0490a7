package example;

import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.ContainerSubState;
import org.apache.hadoop.yarn.api.records.ContainerUpdateType;
import org.apache.hadoop.yarn.api.records.ExecutionType;
import org.apache.hadoop.yarn.api.records.ExecutionTypeRequest;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.UpdateContainerRequest;
import org.apache.hadoop.yarn.api.records.UpdatedContainer;
import org.apache.hadoop.yarn.client.api.AMRMClient;
import org.apache.hadoop.yarn.client.api.AMRMClient.ContainerRequest;
import org.apache.hadoop.yarn.client.api.NMClient;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.util.Records;

/**
 * An unmanaged master that runs two processes, doubles the memory of one and promotes the other. It is plain YARN code,
 * and runs wherever {@code yarn-site.xml} points.
 */
public final class GrowingMaster {
    private static final long HEARTBEAT_MS = 100;
    private static final Resource SMALL = Resource.newInstance(256, 1);
    private static final Resource LARGE = Resource.newInstance(512, 1);
    private static final List<String> COMMAND =
            List.of("echo $GREETING from $CONTAINER_ID 1><LOG_DIR>/stdout;", "exec sleep 600");

    private final AMRMClient<ContainerRequest> scheduler;
    private final NMClient nodes;
    private final Map<Long, ContainerRequest> requests = new HashMap<>();
    private final Map<ContainerId, Container> starting = new HashMap<>();
    private final Set<ContainerId> changed = new HashSet<>();
    private int ended;

    private GrowingMaster(AMRMClient<ContainerRequest> scheduler, NMClient nodes) {
        this.scheduler = scheduler;
        this.nodes = nodes;
    }

    public static void main(String[] arguments) throws Exception {
        Configuration conf = new YarnConfiguration();
        try (YarnClient yarn = YarnClient.createYarnClient();
                AMRMClient<ContainerRequest> scheduler = AMRMClient.createAMRMClient();
                NMClient nodes = NMClient.createNMClient()) {
            yarn.init(conf);
            yarn.start();
            ApplicationId id = submit(yarn);
            UserGroupInformation.getCurrentUser().addToken(yarn.getAMRMToken(id));
            scheduler.init(conf);
            scheduler.start();
            nodes.init(conf);
            nodes.start();
            new GrowingMaster(scheduler, nodes).run();
            System.out.println("finished " + id);
        }
    }

    private static ApplicationId submit(YarnClient yarn) throws Exception {
        ApplicationSubmissionContext app = yarn.createApplication().getApplicationSubmissionContext();
        app.setApplicationName("growing");
        app.setUnmanagedAM(true);
        app.setAMContainerSpec(Records.newRecord(ContainerLaunchContext.class));
        ApplicationId id = yarn.submitApplication(app);
        while (yarn.getAMRMToken(id) == null) Thread.sleep(HEARTBEAT_MS);
        return id;
    }

    private void run() throws Exception {
        scheduler.registerApplicationMaster("", -1, "");
        ask(1, ExecutionType.GUARANTEED);
        ask(2, ExecutionType.OPPORTUNISTIC);
        while (ended < requests.size()) {
            Thread.sleep(HEARTBEAT_MS);
            AllocateResponse news = scheduler.allocate(0);
            if (!news.getUpdateErrors().isEmpty())
                throw new IllegalStateException(news.getUpdateErrors().toString());
            for (ContainerStatus status : news.getCompletedContainersStatuses()) onEnded(status);
            for (Container container : news.getAllocatedContainers()) start(container);
            for (UpdatedContainer update : news.getUpdatedContainers()) onChanged(update);
            for (Container container : List.copyOf(starting.values())) changeIfRunning(container);
        }
        scheduler.unregisterApplicationMaster(FinalApplicationStatus.SUCCEEDED, "", "");
    }

    private void ask(long id, ExecutionType type) {
        ContainerRequest request = ContainerRequest.newBuilder()
                .capability(SMALL)
                .priority(Priority.newInstance(1))
                .allocationRequestId(id)
                .executionTypeRequest(ExecutionTypeRequest.newInstance(type, true))
                .build();
        requests.put(id, request);
        scheduler.addContainerRequest(request);
    }

    private void start(Container container) throws Exception {
        scheduler.removeContainerRequest(requests.get(container.getAllocationRequestId()));
        nodes.startContainer(
                container,
                ContainerLaunchContext.newInstance(Map.of(), Map.of("GREETING", "hello"), COMMAND, null, null, null));
        starting.put(container.getId(), container);
    }

    private void changeIfRunning(Container container) throws Exception {
        if (nodes.getContainerStatus(container.getId(), container.getNodeId()).getContainerSubState()
                != ContainerSubState.RUNNING) return;
        starting.remove(container.getId());
        report("RUNNING", container);
        scheduler.requestContainerUpdate(
                container,
                container.getExecutionType() == ExecutionType.GUARANTEED
                        ? UpdateContainerRequest.newInstance(
                                container.getVersion(),
                                container.getId(),
                                ContainerUpdateType.INCREASE_RESOURCE,
                                LARGE,
                                null)
                        : UpdateContainerRequest.newInstance(
                                container.getVersion(),
                                container.getId(),
                                ContainerUpdateType.PROMOTE_EXECUTION_TYPE,
                                null,
                                ExecutionType.GUARANTEED));
    }

    private void onChanged(UpdatedContainer update) throws Exception {
        Container container = update.getContainer();
        nodes.updateContainerResource(container);
        report(update.getUpdateType().name(), container);
        changed.add(container.getId());
        nodes.stopContainer(container.getId(), container.getNodeId());
    }

    private void onEnded(ContainerStatus status) {
        if (!changed.contains(status.getContainerId())) throw new IllegalStateException("It ended too soon: " + status);
        System.out.println(status.getContainerId() + " ended with " + status.getExitStatus());
        ended++;
    }

    private static void report(String what, Container container) {
        System.out.printf(
                "%s %s: %d MB, %s, version %d%n",
                container.getId(),
                what,
                container.getResource().getMemorySize(),
                container.getExecutionType(),
                container.getVersion());
    }
}
