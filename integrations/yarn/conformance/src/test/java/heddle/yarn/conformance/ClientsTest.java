package heddle.yarn.conformance;

import static heddle.yarn.conformance.Cluster.GB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.File;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ContainerReport;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.api.records.NodeReport;
import org.apache.hadoop.yarn.api.records.UpdatedContainer;
import org.apache.hadoop.yarn.api.records.YarnApplicationState;
import org.apache.hadoop.yarn.client.api.AMRMClient;
import org.apache.hadoop.yarn.client.api.AMRMClient.ContainerRequest;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.client.api.async.AMRMClientAsync;
import org.apache.hadoop.yarn.exceptions.ApplicationNotFoundException;
import org.junit.jupiter.api.io.TempDir;

/** YarnClient's reports, AMRMClientAsync's callbacks, and the example. */
class ClientsTest {
    @OnBoth
    void reportsFollowAnApplication(Cluster cluster) throws Exception {
        App app = App.submitted(cluster, cluster.conf(), context -> context.setApplicationName("nightly [ü]"));
        assertThat(app.report())
                .extracting(
                        ApplicationReport::getName,
                        ApplicationReport::getQueue,
                        ApplicationReport::getYarnApplicationState)
                .containsExactly("nightly [ü]", "root.default", YarnApplicationState.ACCEPTED);
        app.register();
        Container container = app.run(2 * GB);
        YarnClient client = cluster.admin();
        assertThat(client.getApplications(EnumSet.of(YarnApplicationState.RUNNING)))
                .extracting(ApplicationReport::getApplicationId)
                .contains(app.id);
        assertThat(client.getApplications(EnumSet.of(YarnApplicationState.ACCEPTED)))
                .extracting(ApplicationReport::getApplicationId)
                .doesNotContain(app.id);
        assertThat(client.getApplications())
                .extracting(ApplicationReport::getApplicationId)
                .contains(app.id);
        assertThat(app.report().getApplicationResourceUsageReport().getUsedResources())
                .isEqualTo(App.size(2 * GB));
        ApplicationAttemptId attempt =
                client.getApplicationAttempts(app.id).get(0).getApplicationAttemptId();
        assertThat(client.getContainers(attempt))
                .extracting(ContainerReport::getContainerId)
                .containsExactly(container.getId());
        assertThat(client.getContainerReport(container.getId()).getAssignedNode())
                .isEqualTo(container.getNodeId());
        assertThat(client.getYarnClusterMetrics().getNumNodeManagers()).isEqualTo(3);
        assertThat(cluster.report("c").getNodeLabels()).containsExactly("fast");
        assertThatThrownBy(() -> client.getApplicationReport(ApplicationId.newInstance(1, 1)))
                .isInstanceOf(ApplicationNotFoundException.class);
    }

    @OnBoth
    void anApplicationWithoutANameHasYarnsDefault(Cluster cluster) throws Exception {
        App app = App.submitted(cluster, cluster.conf(), context -> context.setApplicationName(null));
        assertThat(app.report().getName()).isEqualTo("N/A");
    }

    @OnBoth
    void aMastersFailureIsTheApplicationsStateOnlyOnHeddle(Cluster cluster, App app) throws Exception {
        app.scheduler.unregisterApplicationMaster(FinalApplicationStatus.FAILED, "no input", "");
        Await.equal(
                () -> app.report().getYarnApplicationState(),
                cluster.either(YarnApplicationState.FINISHED, YarnApplicationState.FAILED));
        assertThat(app.report().getFinalApplicationStatus()).isEqualTo(FinalApplicationStatus.FAILED);
    }

    @OnBoth
    void anAsyncMasterIsCalledBackUntilItsApplicationIsKilled(Cluster cluster) throws Exception {
        App app = App.submitted(cluster, cluster.conf(), context -> {});
        Callbacks heard = new Callbacks();
        AMRMClient<ContainerRequest> scheduler = AMRMClient.createAMRMClient();
        scheduler.setNMTokenCache(app.nodes.getNMTokenCache());
        try (AMRMClientAsync<ContainerRequest> master = AMRMClientAsync.createAMRMClientAsync(scheduler, 20, heard)) {
            app.start(master);
            master.registerApplicationMaster("", -1, "");
            master.addContainerRequest(app.requestOn(GB, "a").build());
            Container container = app.run(heard.next(Container.class));
            master.requestContainerUpdate(container, App.resizing(container, 2 * GB));
            assertThat(heard.next(UpdatedContainer.class).getContainer().getResource())
                    .isEqualTo(App.size(2 * GB));
            master.releaseAssignedContainer(container.getId());
            assertThat(heard.next(ContainerStatus.class).getExitStatus()).isEqualTo(ContainerExitStatus.ABORTED);
            cluster.admin().killApplication(app.id, "enough");
            assertThat(heard.next(String.class)).isEqualTo("shut down");
            Await.equal(() -> app.report().getYarnApplicationState(), YarnApplicationState.KILLED);
            assertThat(app.report().getDiagnostics()).contains("enough");
        }
    }

    /** With the jars and the class path that the manual gives, which are Hadoop's shaded ones and not the suite's. */
    @OnBoth
    void theExampleResizesOneProcessAndPromotesAnother(Cluster cluster, @TempDir Path directory) throws Exception {
        try (Writer site = Files.newBufferedWriter(directory.resolve("yarn-site.xml"))) {
            cluster.conf().writeXml(site);
        }
        String classPath = cluster.either(directory + ":example/conf", "example/conf:bridge/target/heddle-yarn.jar")
                + ":example/target/example.jar:example/target/lib/*";
        String java = ProcessHandle.current().info().command().orElseThrow();
        ProcessBuilder builder = new ProcessBuilder(
                java, "-Djdk.net.hosts.file=" + Loopback.HOSTS, "-cp", classPath, "example.GrowingMaster");
        if (cluster instanceof HeddleCluster heddle)
            builder.environment()
                    .putAll(Map.of(
                            "HEDDLE_URL", heddle.url(), "HEDDLE_TOKEN", heddle.token(), "HEDDLE_CLUSTER", "default"));
        // YARN may put the opportunistic container on the labelled node, and would never promote it there.
        if (cluster instanceof YarnCluster yarn) yarn.label("c");
        Path log = directory.resolve("output");
        Process example = builder.directory(new File(".."))
                .redirectErrorStream(true)
                .redirectOutput(log.toFile())
                .start();
        try {
            Await.value(() -> Files.readString(log), soFar -> !example.isAlive());
            String output = Files.readString(log);
            assertThat(example.exitValue()).as(output).isZero();
            assertThat(output.replaceAll("(container|application)_\\S+", "ID").lines())
                    .containsExactlyInAnyOrder(
                            "ID RUNNING: 256 MB, GUARANTEED, version 0",
                            "ID RUNNING: 256 MB, OPPORTUNISTIC, version 0",
                            "ID INCREASE_RESOURCE: 512 MB, GUARANTEED, version 1",
                            "ID PROMOTE_EXECUTION_TYPE: 256 MB, GUARANTEED, version 1",
                            "ID ended with -105",
                            "ID ended with -105",
                            "finished ID");
        } finally {
            example.destroyForcibly();
            if (cluster instanceof YarnCluster yarn) yarn.label("c", "fast");
        }
    }

    private static final class Callbacks extends AMRMClientAsync.AbstractCallbackHandler {
        private final BlockingQueue<Object> news = new LinkedBlockingQueue<>();

        <T> T next(Class<T> type) throws Exception {
            Object next = Await.value(news::poll, Objects::nonNull);
            assertThat(next).isInstanceOf(type);
            return type.cast(next);
        }

        @Override
        public void onContainersAllocated(List<Container> containers) {
            news.addAll(containers);
        }

        @Override
        public void onContainersUpdated(List<UpdatedContainer> updates) {
            news.addAll(updates);
        }

        @Override
        public void onContainersCompleted(List<ContainerStatus> statuses) {
            news.addAll(statuses);
        }

        @Override
        public void onShutdownRequest() {
            news.add("shut down");
        }

        @Override
        public void onError(Throwable error) {
            news.add(error);
        }

        @Override
        public void onNodesUpdated(List<NodeReport> nodes) {}

        @Override
        public float getProgress() {
            return 0;
        }
    }
}
