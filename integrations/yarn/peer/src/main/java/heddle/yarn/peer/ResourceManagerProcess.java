package heddle.yarn.peer;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.fs.CommonConfigurationKeys;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.ClusterMetrics;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;
import org.apache.hadoop.yarn.server.resourcemanager.recovery.FileSystemRMStateStore;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.QueueMetrics;
import org.apache.log4j.Level;
import org.apache.log4j.LogManager;

/**
 * Hadoop's own ResourceManager, alone in its JVM. Each command replaces it with one that has other settings. Most
 * settings are read only at the start, and this way a sweep keeps the code that the JVM has compiled.
 */
public final class ResourceManagerProcess {
    record Restart(Map<String, String> settings) {}

    private static final List<String> ADDRESS_KEYS = List.of(
            YarnConfiguration.RM_ADDRESS,
            YarnConfiguration.RM_SCHEDULER_ADDRESS,
            YarnConfiguration.RM_RESOURCE_TRACKER_ADDRESS,
            YarnConfiguration.RM_ADMIN_ADDRESS,
            YarnConfiguration.RM_WEBAPP_ADDRESS);

    private final Path directory;
    private ResourceManager running;

    private ResourceManagerProcess(Path directory) {
        this.directory = directory;
    }

    /** The one argument is a directory for the state stores. */
    public static void main(String[] arguments) throws Exception {
        Commands.serve(Restart.class, new ResourceManagerProcess(Path.of(arguments[0]))::restart);
    }

    private Ports restart(Restart command) throws IOException {
        if (running != null) stop();
        YarnConfiguration configuration = baseConfiguration();
        command.settings().forEach(configuration::set);
        running = new ResourceManager() {
            /** Nothing reads the web pages, and they take seconds to start. */
            @Override
            protected void startWepApp() {}
        };
        running.init(configuration);
        running.start();
        // The garbage of the one before is no cost of this one.
        System.gc();
        return new Ports(
                running.getClientRMService().getBindAddress().getPort(),
                running.getApplicationMasterService().getBindAddress().getPort(),
                running.getConfig()
                        .getSocketAddr(YarnConfiguration.RM_RESOURCE_TRACKER_ADDRESS, null, 0)
                        .getPort());
    }

    private void stop() {
        // Each of its threads would log its interruption as an error.
        LogManager.getLoggerRepository().setThreshold(Level.OFF);
        running.stop();
        LogManager.getLoggerRepository().setThreshold(Level.ALL);
        // These are static, and would carry their counts over.
        QueueMetrics.clearQueueMetrics();
        ClusterMetrics.destroy();
        DefaultMetricsSystem.shutdown();
    }

    private YarnConfiguration baseConfiguration() throws IOException {
        var configuration = new YarnConfiguration();
        for (String key : ADDRESS_KEYS) configuration.set(key, "127.0.0.1:0");
        configuration.setBoolean(YarnConfiguration.RECOVERY_ENABLED, true);
        configuration.set(YarnConfiguration.RM_STORE, FileSystemRMStateStore.class.getName());
        configuration.setClass("fs.file.impl", UnforkedFileSystem.class, FileSystem.class);
        Path store = Files.createTempDirectory(directory, "store");
        configuration.set(YarnConfiguration.FS_RM_STATE_STORE_URI, store.toUri().toString());
        configuration.set(
                YarnConfiguration.FS_NODE_ATTRIBUTE_STORE_ROOT_DIR,
                Files.createTempDirectory(directory, "attributes").toUri().toString());
        // The store is empty, so there is no container to wait for.
        configuration.setLong(YarnConfiguration.RM_WORK_PRESERVING_RECOVERY_SCHEDULING_WAIT_MS, 0);
        // Thousands of grants can come in one reply, and one past this size is logged.
        configuration.setInt(CommonConfigurationKeys.IPC_SERVER_RPC_MAX_RESPONSE_SIZE_KEY, 16 << 20);
        // The one queue of the capacity-scheduler.xml that Hadoop ships beside its jars.
        configuration.set("yarn.scheduler.capacity.root.queues", "default");
        configuration.set("yarn.scheduler.capacity.root.default.capacity", "100");
        return configuration;
    }
}
