package heddle.yarn.conformance;

import static heddle.yarn.conformance.Cluster.GB;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.token.SecretManager;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.ContainerState;
import org.apache.hadoop.yarn.api.records.LocalResource;
import org.apache.hadoop.yarn.api.records.LocalResourceType;
import org.apache.hadoop.yarn.api.records.LocalResourceVisibility;
import org.apache.hadoop.yarn.api.records.URL;
import org.apache.hadoop.yarn.client.api.NMClient;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.junit.jupiter.api.io.TempDir;

/** Commands, their surroundings and their exit statuses. A command checks what it sees, and says so by how it exits. */
class LaunchingTest {
    /** {@code tail} keeps a line in memory until the line ends. */
    static final String HOLD_200_MB = "(head -c 200000000 /dev/zero; echo held >&2; exec sleep 600) | tail -n 1";

    @OnBoth
    void anExitCodeOrASignalIsTheExitStatus(App app) throws Exception {
        assertThat(exitOf(app, App.launch(Map.of(), "true"))).isZero();
        assertThat(exitOf(app, App.launch(Map.of(), "exit", "42"))).isEqualTo(42);
        assertThat(exitOf(app, App.launch(Map.of(), "no-such-program"))).isEqualTo(127);
        assertThat(exitOf(app, App.launch(Map.of(), "kill -KILL \\$\\$"))).isEqualTo(137);
    }

    @OnBoth
    void aReleaseAndAStopHaveTheirOwnStatuses(App app) throws Exception {
        Container released = app.run(GB);
        Container stopped = app.run(GB);
        Container unstarted = app.obtain(App.request(GB));
        app.scheduler.releaseAssignedContainer(released.getId());
        app.scheduler.releaseAssignedContainer(unstarted.getId());
        app.nodes.stopContainer(stopped.getId(), stopped.getNodeId());
        assertThat(app.awaitExit(released)).isEqualTo(ContainerExitStatus.ABORTED);
        assertThat(app.awaitExit(unstarted)).isEqualTo(ContainerExitStatus.ABORTED);
        assertThat(app.awaitExit(stopped)).isEqualTo(ContainerExitStatus.KILLED_BY_APPMASTER);
    }

    @OnBoth
    void aProcessThatOutgrowsItsMemoryIsKilled(App app) throws Exception {
        assertThat(app.awaitExit(app.start(app.obtain(App.request(128)), HOLD_200_MB)))
                .isEqualTo(ContainerExitStatus.KILLED_EXCEEDED_PMEM);
    }

    @OnBoth
    void variablesAreExpandedInTheOrderThatTheyNeed(App app) throws Exception {
        Map<String, String> environment = Map.of(
                "A_PATH",
                "{{Z_ROOT}}/lib<CPS>${M_MORE}",
                "M_MORE",
                "$Z_ROOT/two words/é",
                "Z_ROOT",
                "/opt",
                "LOGS",
                "<LOG_DIR>");
        assertThat(exitOf(
                        app,
                        App.launch(
                                environment,
                                "test '{{A_PATH}}' = '/opt/lib:/opt/two words/é'",
                                "&& test -d {{LOGS}}",
                                "&& test $LOGS = $LOG_DIRS")))
                .isZero();
    }

    @OnBoth
    void aProcessKnowsItsContainerItsHostAndJava(Cluster cluster, App app) throws Exception {
        Container container = app.obtain(app.requestOn(GB, "b"));
        String check =
                "test $CONTAINER_ID = %s && test $NM_HOST = %s && (! command -v java || test -x {{JAVA_HOME}}/bin/java) && echo note 1><LOG_DIR>/stdout 2><LOG_DIR>/stderr";
        assertThat(app.awaitExit(app.start(container, check.formatted(container.getId(), cluster.host("b")))))
                .isZero();
    }

    @OnBoth
    void aLocalResourceAndTheCredentialsArriveAsFiles(App app, @TempDir Path directory) throws Exception {
        Path script = Files.writeString(
                directory.resolve("task.sh"), "#!/bin/sh\ngrep -q hunter2 \"$HADOOP_TOKEN_FILE_LOCATION\" && exit 7\n");
        Credentials credentials = new Credentials();
        credentials.addSecretKey(new Text("key"), "hunter2".getBytes(UTF_8));
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        credentials.writeTokenStorageToStream(new DataOutputStream(bytes));
        ContainerLaunchContext launch = App.launch(Map.of(), "./bin/task");
        launch.setLocalResources(Map.of("bin/task", resourceOf(script, LocalResourceType.FILE)));
        launch.setTokens(ByteBuffer.wrap(bytes.toByteArray()));
        assertThat(exitOf(app, launch)).isEqualTo(7);
    }

    @OnBoth
    void aContainerIsStartedOnlyOnce(App app) throws Exception {
        Container container = app.run(GB);
        try (NMClient another = NMClient.createNMClient()) {
            another.setNMTokenCache(app.nodes.getNMTokenCache());
            app.start(another);
            assertThatThrownBy(() -> another.startContainer(container, App.launch(Map.of(), "true")))
                    .isInstanceOfAny(YarnException.class, SecretManager.InvalidToken.class);
        }
        assertThat(app.onNode(container).getState()).isEqualTo(ContainerState.RUNNING);
    }

    @OnHeddle
    void whatIsSentToTheCustomaryLogFilesIsKeptAsOutput(HeddleCluster cluster, App app) throws Exception {
        Container container = app.start(
                app.obtain(App.request(GB)),
                "(echo out; echo err >&2) 1> <LOG_DIR>/stdout 2>><LOG_DIR>/stderr; (echo both >&2) &><LOG_DIR>/stdout; echo own ><LOG_DIR>/stdout.1");
        assertThat(app.awaitExit(container)).isZero();
        assertThat(cluster.output(container, "stdout")).isEqualTo("out\nboth\n");
        assertThat(cluster.output(container, "stderr")).isEqualTo("err\n");
    }

    static LocalResource resourceOf(Path file, LocalResourceType type) {
        return LocalResource.newInstance(
                URL.fromURI(file.toUri()),
                type,
                LocalResourceVisibility.APPLICATION,
                file.toFile().length(),
                file.toFile().lastModified());
    }

    private static int exitOf(App app, ContainerLaunchContext launch) throws Exception {
        Container container = app.obtain(App.request(GB));
        app.nodes.startContainer(container, launch);
        return app.awaitExit(container);
    }
}
