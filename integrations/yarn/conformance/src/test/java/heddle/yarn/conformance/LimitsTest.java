package heddle.yarn.conformance;

import static heddle.yarn.conformance.Cluster.GB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.records.ApplicationTimeoutType;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.ContainerRetryContext;
import org.apache.hadoop.yarn.api.records.ContainerRetryPolicy;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.api.records.LocalResourceType;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.client.api.AMRMClient.ContainerRequest;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.exceptions.InvalidResourceRequestException;
import org.apache.hadoop.yarn.exceptions.YARNFeatureNotEnabledException;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.io.TempDir;

/** What the bridge cannot do, what Heddle will not, and work at the size of Heddle's limits. */
class LimitsTest {
    @OnHeddle
    void whatHeddleHasNoCounterpartForIsRefusedByName(Cluster cluster, App app, @TempDir Path directory)
            throws Exception {
        assertUnsupported("setUnmanagedAM", () -> App.registered(cluster, context -> context.setUnmanagedAM(false)));
        assertUnsupported(
                "lifetime",
                () -> App.registered(
                        cluster,
                        context -> context.setApplicationTimeouts(Map.of(ApplicationTimeoutType.LIFETIME, 60L))));
        assertUnsupported("getQueueInfo", () -> cluster.admin().getQueueInfo("default"));
        assertUnsupported("their state", () -> cluster.admin().getApplications(Set.of("SPARK")));
        assertUnsupported(
                "UNDEFINED", () -> app.scheduler.unregisterApplicationMaster(FinalApplicationStatus.UNDEFINED, "", ""));

        Container container = app.obtain(App.request(GB));
        Path large = Files.write(directory.resolve("large.jar"), new byte[200 * 1024]);
        Map<String, Consumer<ContainerLaunchContext>> launches = Map.of(
                "unpacking",
                        launch -> launch.setLocalResources(
                                Map.of("lib", LaunchingTest.resourceOf(large, LocalResourceType.ARCHIVE))),
                "192 KiB",
                        launch -> launch.setLocalResources(
                                Map.of("lib", LaunchingTest.resourceOf(large, LocalResourceType.FILE))),
                "auxiliary", launch -> launch.setServiceData(Map.of("mapreduce_shuffle", ByteBuffer.allocate(1))),
                "docker", launch -> launch.setEnvironment(Map.of("YARN_CONTAINER_RUNTIME_TYPE", "docker")),
                "retrying",
                        launch -> launch.setContainerRetryContext(ContainerRetryContext.newInstance(
                                ContainerRetryPolicy.RETRY_ON_ALL_ERRORS, null, 1, 0)));
        launches.forEach((words, adjust) -> {
            ContainerLaunchContext launch = App.launch(Map.of(), "true");
            adjust.accept(launch);
            assertUnsupported(words, () -> app.nodes.startContainer(container, launch));
        });
        app.run(container);
        assertUnsupported("restartContainer", () -> app.nodes.restartContainer(container.getId()));
    }

    @OnHeddle
    void aMasterGoesOnOnceItWithdrawsARefusedRequest(App app) throws Exception {
        Map<String, ContainerRequest.ContainerRequestBuilder> refused = Map.of(
                "use a label", App.request(GB).racks(new String[] {"/rack-7"}).relaxLocality(false),
                "some memory", App.request(0),
                "label's key", App.request(GB).nodeLabelsExpression("no such=key"));
        for (var each : refused.entrySet()) {
            ContainerRequest request = app.ask(each.getValue());
            assertThatThrownBy(app::heartbeat).isInstanceOf(YarnException.class).hasMessageContaining(each.getKey());
            app.scheduler.removeContainerRequest(request);
            app.obtain(App.request(GB));
        }
        assertThat(app.granted).hasSize(refused.size());
    }

    @OnHeddle
    void aRequestThatHeddleDropsIsAnErrorAndTheRestOfTheCallStands(HeddleCluster cluster) throws Exception {
        App app = App.registered(cluster, context -> context.setQueue("small"));
        Container container = app.obtain(App.request(2 * GB));
        ContainerRequest tooLarge = app.ask(app.opportunisticOn(5 * GB, "a"));
        app.ask(App.request(GB));
        app.resize(container, GB);
        assertThatThrownBy(app::heartbeat)
                .isInstanceOf(InvalidResourceRequestException.class)
                .hasMessageContaining("memory:5120");
        app.scheduler.removeContainerRequest(tooLarge);
        app.settle();
        assertThat(app.granted).hasSize(2);
        assertThat(app.errors).isEmpty();
        assertThat(app.resized(app.awaitUpdate(container).getContainer(), GB / 2)
                        .getVersion())
                .isEqualTo(2);

        cluster.configure("'askTimeout': '100ms'");
        app.ask(App.request(4 * GB));
        assertThatThrownBy(() -> app.awaitGrants(3))
                .isInstanceOf(InvalidResourceRequestException.class)
                .hasMessageContaining("Heddle has dropped");
    }

    @OnHeddle
    void aBadSettingIsNamed(Cluster cluster) {
        for (List<String> bad : List.of(
                List.of("heddle.url", "localhost:8787", "start it with https://"),
                List.of("heddle.token", "wrong", "unauthenticated"),
                List.of("heddle.token", "two\nlines", "one line"))) {
            Configuration conf = cluster.conf();
            conf.set(bad.get(0), bad.get(1));
            assertThatThrownBy(() -> countNodes(conf)).hasMessageContaining(bad.get(2));
        }
    }

    @OnHeddle
    void settingsMayHaveSpaceAroundThem(HeddleCluster cluster) throws Exception {
        Configuration conf = cluster.conf();
        conf.set("heddle.url", "\n  " + cluster.url() + "/\n");
        conf.set("heddle.token", " " + cluster.token() + "\r\n");
        assertThat(countNodes(conf)).isEqualTo(3);
    }

    @OnHeddle
    void oneHeartbeatMayHoldMoreThanOneCallOrOneReplyOfHeddles(App app) throws Exception {
        // Each ask carries the blacklist, so these are about 2.5 MiB.
        app.scheduler.updateBlacklist(
                IntStream.range(0, 1000)
                        .mapToObj(i -> "host-" + "x".repeat(50) + i)
                        .toList(),
                null);
        for (int i = 0; i < 40; i++) {
            var same = App.request(1).capability(Resource.newInstance(1, 0));
            for (int j = 0; j < 60; j++) app.ask(same);
        }
        assertThat(app.heartbeat().getAllocatedContainers()).hasSize(2400);
        app.granted.forEach(container -> app.scheduler.releaseAssignedContainer(container.getId()));
        assertThat(app.heartbeat().getCompletedContainersStatuses()).hasSize(2400);
    }

    private static int countNodes(Configuration conf) throws Exception {
        try (YarnClient client = YarnClient.createYarnClient()) {
            client.init(conf);
            client.start();
            return client.getYarnClusterMetrics().getNumNodeManagers();
        }
    }

    private static void assertUnsupported(String words, ThrowingCallable call) {
        assertThatThrownBy(call)
                .isInstanceOf(YARNFeatureNotEnabledException.class)
                .hasMessageContaining("The Heddle bridge does not support")
                .hasMessageContaining(words);
    }
}
