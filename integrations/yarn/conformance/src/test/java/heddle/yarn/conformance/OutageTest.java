package heddle.yarn.conformance;

import static heddle.yarn.conformance.Cluster.GB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.tuple;

import heddle.yarn.conformance.Relay.Answer;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.ApplicationAttemptNotFoundException;
import org.junit.jupiter.api.AfterEach;

/** What the bridge makes of lost, late and refused answers. */
class OutageTest {
    private Relay relay;

    @AfterEach
    void closeRelay() {
        relay.close();
    }

    @OnHeddle
    void aCallWhoseAnswerIsLostHasItsEffectOnce(HeddleCluster cluster) throws Exception {
        App app = behindRelay(cluster, 60_000);
        for (String call : List.of("/attempts", "\"asks\"", "\"start\"", "\"update\"", "\"release\"", "/finish"))
            relay.loseAnswer(call);
        app.register();
        Container container = app.resized(app.run(GB), 2 * GB);
        app.scheduler.releaseAssignedContainer(container.getId());
        assertThat(app.awaitExit(container)).isEqualTo(ContainerExitStatus.ABORTED);
        app.settle();
        assertThat(app.granted).hasSize(1);
        assertThat(app.updated).hasSize(1);
        assertThat(app.errors).isEmpty();
        app.scheduler.unregisterApplicationMaster(FinalApplicationStatus.SUCCEEDED, "", "");
        assertThat(app.report().getFinalApplicationStatus()).isEqualTo(FinalApplicationStatus.SUCCEEDED);
    }

    @OnHeddle
    void aStartWhoseAnswerIsLostSucceedsEvenIfItsProcessHasEnded(HeddleCluster cluster) throws Exception {
        App app = behindRelay(cluster, 60_000);
        app.register();
        Container container = app.obtain(app.requestOn(GB, "a"));
        relay.once("\"start\"", heddle -> {
            heddle.call();
            cluster.awaitUsed("a", 0);
            return Answer.LOST;
        });
        assertThat(app.awaitExit(app.start(container, "exit 5"))).isEqualTo(5);
    }

    @OnHeddle
    void aHeartbeatThatGivesUpLosesNothingAndRepeatsNothing(HeddleCluster cluster) throws Exception {
        App app = behindRelay(cluster, 0);
        app.register();
        Container first = app.obtain(App.request(2 * GB));
        app.ask(App.request(GB));
        app.resize(first, GB);
        relay.loseAnswer("\"asks\"");
        assertThatThrownBy(app::heartbeat).isInstanceOf(IOException.class).hasMessageContaining("Gave up on Heddle");
        app.ask(App.request(GB / 2));
        app.settle();
        assertThat(app.granted)
                .extracting(container -> container.getResource().getMemorySize())
                .containsExactly(2048L, 1024L, 512L);
        assertThat(app.updated).hasSize(1);
        assertThat(app.errors).isEmpty();
        assertThat(app.resized(app.updated.get(0).getContainer(), GB / 2).getVersion())
                .isEqualTo(2);
    }

    @OnHeddle
    void aBusyServerIsLeftAloneForAsLongAsItAsks(HeddleCluster cluster) throws Exception {
        App app = behindRelay(cluster, 60_000);
        app.register();
        relay.once("\"asks\"", heddle -> Answer.problem(429, "rate-limited"));
        relay.once("\"asks\"", heddle -> Answer.problem(503, "unavailable"));
        relay.once("\"asks\"", heddle -> new Answer(502, "<html>Bad gateway</html>", Map.of()));
        app.obtain(App.request(GB));
        List<Relay.Call> copies = relay.calls.stream()
                .filter(call -> call.body().contains("\"asks\""))
                .toList();
        assertThat(copies)
                .hasSize(4)
                .extracting(Relay.Call::body)
                .containsOnly(copies.get(0).body());
        for (int i : List.of(1, 2))
            assertThat(Duration.ofNanos(copies.get(i).atNs() - copies.get(i - 1).atNs()))
                    .isGreaterThanOrEqualTo(Duration.ofSeconds(1));
    }

    @OnHeddle
    void aNewTokenIsUsedFromTheNextCallOn(HeddleCluster cluster) throws Exception {
        App app = behindRelay(cluster, 60_000);
        app.register();
        relay.once("/allocate", heddle -> {
            Answer real = heddle.call();
            return new Answer(200, real.body().replaceFirst("\\{", "{\"token\": \"rolled\","), real.headers());
        });
        app.heartbeat();
        assertThatThrownBy(app::heartbeat).hasMessageContaining("unauthenticated");
        assertThat(relay.calls.get(relay.calls.size() - 1).token()).isEqualTo("Bearer rolled");
    }

    @OnHeddle
    void afterAnExpiredCursorEverythingMissedIsToldOnce(HeddleCluster cluster) throws Exception {
        App app = behindRelay(cluster, 60_000);
        app.register();
        Container old = app.start(app.obtain(app.requestOn(GB, "a")), "true");
        app.awaitExit(old);
        app.completed.clear();
        Container growing = app.obtain(app.requestOn(GB, "b"));
        Container hopeless = app.obtain(app.requestOn(GB, "b"));
        Container ending = app.start(app.obtain(app.requestOn(GB, "a")), "exit 4");
        cluster.awaitUsed("a", 0);

        app.ask(App.request(GB));
        app.resize(growing, 2 * GB);
        app.resize(hopeless, 9 * GB);
        relay.once("\"asks\"", heddle -> {
            heddle.call();
            return Answer.problem(410, "cursor-expired");
        });
        AllocateResponse news = app.heartbeat();
        assertThat(news.getAllocatedContainers()).hasSize(1);
        assertThat(news.getCompletedContainersStatuses())
                .extracting(ContainerStatus::getContainerId, ContainerStatus::getExitStatus)
                .containsExactly(tuple(ending.getId(), 4));
        assertThat(news.getUpdatedContainers())
                .extracting(update -> update.getContainer().getId())
                .containsExactly(growing.getId());
        assertThat(news.getUpdateErrors()).singleElement().matches(error -> error.getReason()
                .startsWith("answer-expired"));

        app.completed.clear();
        app.obtain(App.request(GB));
        assertThat(app.granted).hasSize(6);
        assertThat(app.updated).hasSize(1);
        assertThat(app.completed).isEmpty();
    }

    @OnHeddle
    void anExpiredCursorDoesNotHideTheEndOfTheApplication(HeddleCluster cluster) throws Exception {
        App app = behindRelay(cluster, 60_000);
        app.register();
        cluster.admin().killApplication(app.id, "enough");
        relay.once("/allocate", heddle -> Answer.problem(410, "cursor-expired"));
        assertThatThrownBy(app::heartbeat)
                .isInstanceOf(ApplicationAttemptNotFoundException.class)
                .hasMessageContaining("enough");
    }

    private App behindRelay(HeddleCluster cluster, long patienceMs) throws Exception {
        relay = new Relay(cluster);
        Configuration conf = relay.conf();
        conf.setLong(YarnConfiguration.RESOURCEMANAGER_CONNECT_MAX_WAIT_MS, patienceMs);
        return App.submitted(cluster, conf, context -> {});
    }
}
