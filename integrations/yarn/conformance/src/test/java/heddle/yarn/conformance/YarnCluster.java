package heddle.yarn.conformance;

import java.io.IOException;
import java.lang.reflect.Method;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.util.ExitUtil;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceOption;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.api.protocolrecords.UpdateNodeResourceRequest;
import org.apache.hadoop.yarn.server.nodemanager.ContainerExecutor;
import org.apache.hadoop.yarn.server.nodemanager.Context;
import org.apache.hadoop.yarn.server.nodemanager.DeletionService;
import org.apache.hadoop.yarn.server.nodemanager.LocalDirsHandlerService;
import org.apache.hadoop.yarn.server.nodemanager.NodeManager;
import org.apache.hadoop.yarn.server.nodemanager.NodeStatusUpdater;
import org.apache.hadoop.yarn.server.nodemanager.ResourceView;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.ContainerManagerImpl;
import org.apache.hadoop.yarn.server.nodemanager.webapp.WebServer;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNodeDecommissioningEvent;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNodeEvent;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNodeEventType;
import org.apache.hadoop.yarn.server.security.ApplicationACLsManager;
import org.apache.hadoop.yarn.util.AbstractLivelinessMonitor;
import org.apache.hadoop.yarn.util.resource.ResourceUtils;

/** A real ResourceManager with the Capacity Scheduler, and real NodeManagers, in this process. */
final class YarnCluster implements Cluster {
    private static final int HEARTBEAT_MS = 50;

    private final Path directory = Loopback.newDirectory();
    private final YarnConfiguration conf = new YarnConfiguration();
    private final Map<String, NodeManager> nodes = new HashMap<>();
    private final YarnClient admin = YarnClient.createYarnClient();
    private ResourceManager manager;

    YarnCluster() throws Exception {
        DefaultMetricsSystem.setMiniClusterMode(true);
        ExitUtil.disableSystemExit();
        conf.addResource("yarn-cluster.xml");
        conf.set("suite.directory", directory.toString());
        for (String key : List.of(
                YarnConfiguration.RM_ADDRESS,
                YarnConfiguration.RM_SCHEDULER_ADDRESS,
                YarnConfiguration.RM_RESOURCE_TRACKER_ADDRESS,
                YarnConfiguration.RM_ADMIN_ADDRESS)) conf.set(key, Loopback.ADDRESS + ":" + Loopback.freePort());
        conf.setInt(YarnConfiguration.RM_NM_HEARTBEAT_INTERVAL_MS, HEARTBEAT_MS);
        // The least size of a container is read into a static field, from the default files.
        ResourceUtils.resetResourceTypes(conf);
        try {
            startManager();
            admin.init(conf);
            admin.start();
            manager.getRMContext().getNodeLabelManager().addToCluserNodeLabelsWithDefaultExclusivity(Set.of("fast"));
            label("c", "fast");
            addNode("a", 8 * GB);
            addNode("b", 8 * GB);
            addNode("c", 2 * GB);
        } catch (Exception | AssertionError failure) {
            close();
            throw failure;
        }
    }

    void label(String node, String... labels) throws IOException {
        manager.getRMContext()
                .getNodeLabelManager()
                .replaceLabelsOnNode(Map.of(NodeId.newInstance(host(node), 0), Set.of(labels)));
    }

    private void startManager() throws Exception {
        manager = new ResourceManager() {
            @Override
            protected void startWepApp() {}
        };
        manager.init(new YarnConfiguration(conf));
        tuneExpiry("setMonitorInterval", HEARTBEAT_MS);
        manager.start();
    }

    /** The key for this would also cut short the life of every test's container tokens. */
    private void tuneExpiry(String setter, long ms) throws ReflectiveOperationException {
        Method method = AbstractLivelinessMonitor.class.getDeclaredMethod(setter, long.class);
        method.setAccessible(true);
        method.invoke(manager.getRMContext().getContainerAllocationExpirer(), ms);
    }

    @Override
    public Configuration conf() {
        return new YarnConfiguration(conf);
    }

    @Override
    public <T> T either(T onYarn, T onHeddle) {
        return onYarn;
    }

    @Override
    public YarnClient admin() {
        return admin;
    }

    @Override
    public void settle() throws Exception {
        Map<String, Integer> before = new HashMap<>();
        for (String node : nodes.keySet()) before.put(node, heartbeats(node));
        for (String node : nodes.keySet()) Await.until(() -> heartbeats(node) > before.get(node) + 4);
    }

    private int heartbeats(String node) {
        return manager.getRMContext()
                .getRMNodes()
                .get(idOf(node))
                .getLastNodeHeartBeatResponse()
                .getResponseId();
    }

    @Override
    public void resize(String node, int memoryMb, int timeoutMs) throws Exception {
        ResourceOption size = ResourceOption.newInstance(Resource.newInstance(memoryMb, CORES), timeoutMs);
        manager.getRMContext()
                .getRMAdminService()
                .updateNodeResource(UpdateNodeResourceRequest.newInstance(Map.of(idOf(node), size)));
        // The scheduler lacks the node for a moment while it resizes it.
        Await.value(
                () -> manager.getResourceScheduler().getSchedulerNode(idOf(node)),
                now -> now != null && now.getTotalResource().getMemorySize() == memoryMb);
    }

    @Override
    public void addNode(String node, int memoryMb) throws Exception {
        YarnConfiguration own = new YarnConfiguration(conf);
        own.setInt(YarnConfiguration.NM_PMEM_MB, memoryMb);
        own.setInt(YarnConfiguration.NM_VCORES, CORES);
        own.set("suite.node", node);
        NodeManager started = new NamedNodeManager(host(node));
        nodes.put(node, started);
        started.init(own);
        started.start();
        Await.until(() -> manager.getResourceScheduler().getSchedulerNode(idOf(node)) != null);
    }

    @Override
    public void drain(String node) {
        signal(new RMNodeDecommissioningEvent(idOf(node), -1));
    }

    @Override
    public void lose(String node) throws Exception {
        NodeId id = idOf(node);
        // Stopping it first would kill its containers in good order, and that is no loss.
        NodeManager lost = nodes.remove(node);
        lost.getNodeStatusUpdater().stop();
        signal(new RMNodeEvent(id, RMNodeEventType.EXPIRE));
        lost.stop();
    }

    private void signal(RMNodeEvent event) {
        manager.getRMContext().getDispatcher().getEventHandler().handle(event);
    }

    @Override
    public void expireGrantsSoon(boolean isOn) throws Exception {
        tuneExpiry("setExpireInterval", isOn ? 500 : YarnConfiguration.DEFAULT_RM_CONTAINER_ALLOC_EXPIRY_INTERVAL_MS);
    }

    @Override
    public void restart() throws Exception {
        manager.stop();
        startManager();
        for (String node : nodes.keySet())
            Await.until(() -> manager.getResourceScheduler().getSchedulerNode(idOf(node)) != null);
    }

    private NodeId idOf(String node) {
        return nodes.get(node).getNMContext().getNodeId();
    }

    @Override
    public void close() throws IOException {
        admin.stop();
        nodes.values().parallelStream().forEach(NodeManager::stop);
        manager.stop();
        Loopback.remove(directory);
    }

    /** A NodeManager names itself after its address, and all of these have the same one. */
    private static final class NamedNodeManager extends NodeManager {
        private final String host;

        NamedNodeManager(String host) {
            this.host = host;
        }

        @Override
        protected ContainerManagerImpl createContainerManager(
                Context context,
                ContainerExecutor executor,
                DeletionService deletions,
                NodeStatusUpdater updater,
                ApplicationACLsManager acls,
                LocalDirsHandlerService directories) {
            return new ContainerManagerImpl(context, executor, deletions, updater, metrics, directories) {
                @Override
                protected void serviceStart() throws Exception {
                    super.serviceStart();
                    NodeId id = NodeId.newInstance(host, context.getNodeId().getPort());
                    ((NMContext) context).setNodeId(id);
                    context.getNMTokenSecretManager().setNodeId(id);
                    context.getContainerTokenSecretManager().setNodeId(id);
                }
            };
        }

        @Override
        protected WebServer createWebServer(
                Context context, ResourceView view, ApplicationACLsManager acls, LocalDirsHandlerService directories) {
            return new WebServer(context, view, acls, directories) {
                @Override
                protected void serviceStart() {}
            };
        }
    }
}
