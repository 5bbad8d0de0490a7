package heddle.yarn.conformance;

import static heddle.yarn.conformance.Cluster.GB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.tuple;

import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.exceptions.ApplicationAttemptNotFoundException;
import org.apache.hadoop.yarn.exceptions.InvalidApplicationMasterRequestException;

/** From YARN's TestWorkPreservingRMRestart and TestAMRestart. */
class RestartTest {
    @OnBoth
    void workAndRequestsOutliveTheControlPlane(Cluster cluster, App app) throws Exception {
        Container first = app.run(GB);
        app.run(GB);
        Container third = app.run(6 * GB);
        app.ask(app.requestOn(2 * GB, "a"));
        app.settle();

        ExecutorService master = Executors.newSingleThreadExecutor();
        try {
            Future<Integer> exit = master.submit(() -> app.awaitExit(third));
            cluster.restart();
            app.nodes.stopContainer(third.getId(), third.getNodeId());
            assertThat(exit.get()).isEqualTo(ContainerExitStatus.KILLED_BY_APPMASTER);
        } finally {
            master.shutdownNow();
        }
        Container next = app.awaitGrants(4).get(3);
        app.settle();
        assertThat(app.granted).extracting(Container::getId).hasSize(4).doesNotHaveDuplicates();
        assertThat(app.completed).containsOnlyKeys(third.getId());
        cluster.awaitUsed("a", 4 * GB);
        long epochs = (next.getId().getContainerId() >> 40) - (first.getId().getContainerId() >> 40);
        assertThat(epochs).isEqualTo(cluster.either(1L, 0L));
    }

    @OnBoth
    void aNewMasterInheritsContainersAndCanUseThem(Cluster cluster) throws Exception {
        App old = App.registered(cluster, context -> context.setKeepContainersAcrossApplicationAttempts(true));
        Container running =
                old.resized(old.run(old.obtain(old.requestOn(GB, "a").priority(Priority.newInstance(7)))), 2 * GB);
        Container unstarted = old.obtain(old.requestOn(GB, "b"));
        Container stopped = old.run(GB);
        old.nodes.stopContainer(stopped.getId(), stopped.getNodeId());
        cluster.awaitUsed("a", 2 * GB);

        App next = old.successor();
        assertThat(next.register().getContainersFromPreviousAttempts())
                .extracting(
                        Container::getId,
                        Container::getVersion,
                        Container::getResource,
                        Container::getPriority,
                        Container::getAllocationRequestId)
                .containsExactlyInAnyOrder(
                        tuple(
                                running.getId(),
                                1,
                                App.size(2 * GB),
                                Priority.newInstance(7),
                                running.getAllocationRequestId()),
                        tuple(
                                unstarted.getId(),
                                0,
                                App.size(GB),
                                Priority.newInstance(1),
                                unstarted.getAllocationRequestId()));
        assertThat(next.awaitExit(stopped)).isEqualTo(ContainerExitStatus.KILLED_BY_APPMASTER);
        assertThat(next.granted).isEmpty();
        assertThat(next.updated).isEmpty();
        assertThat(next.resized(running, GB).getVersion()).isEqualTo(2);
        assertThat(next.awaitExit(next.start(unstarted, "exit 3"))).isEqualTo(3);
    }

    @OnBoth
    void onlyHeddleWithdrawsTheRequestsOfTheMasterBeforeAndFencesIt(Cluster cluster) throws Exception {
        App old = App.registered(cluster, context -> context.setKeepContainersAcrossApplicationAttempts(true));
        Container blocker = old.obtain(old.requestOn(8 * GB, "a"));
        old.ask(old.requestOn(GB, "a"));
        old.settle();

        App next = old.successor();
        next.register();
        assertThatThrownBy(old::heartbeat)
                .isInstanceOf(cluster.<Class<?>>either(
                        InvalidApplicationMasterRequestException.class, ApplicationAttemptNotFoundException.class));
        next.scheduler.releaseAssignedContainer(blocker.getId());
        next.awaitExit(blocker);
        next.settle();
        assertThat(next.granted).hasSize(cluster.either(1, 0));
    }

    @OnBoth
    void anOldMastersNodeClientStopsInheritedContainersUnlessToldNotTo(Cluster cluster) throws Exception {
        App first = App.registered(cluster, context -> context.setKeepContainersAcrossApplicationAttempts(true));
        Container kept = first.run(GB);
        App second = first.successor();
        second.register();
        Container stopped = second.run(2 * GB);
        App third = second.successor();
        third.register();

        first.nodes.cleanupRunningContainersOnStop(false);
        first.nodes.stop();
        second.nodes.cleanupRunningContainersOnStop(true);
        second.nodes.stop();
        assertThat(third.awaitExit(stopped)).isEqualTo(ContainerExitStatus.KILLED_BY_APPMASTER);
        third.settle();
        assertThat(third.completed).doesNotContainKey(kept.getId());
    }

    @OnBoth
    void aMasterThatRegistersAgainKeepsItsRequests(Cluster cluster) throws Exception {
        App app = App.registered(cluster, context -> context.setKeepContainersAcrossApplicationAttempts(true));
        Container blocker = app.obtain(app.requestOn(8 * GB, "a"));
        app.ask(app.requestOn(GB, "a"));
        app.settle();
        assertThat(app.register().getContainersFromPreviousAttempts())
                .extracting(Container::getId)
                .containsExactly(blocker.getId());
        app.scheduler.releaseAssignedContainer(blocker.getId());
        assertThat(app.awaitGrants(2).get(1).getResource()).isEqualTo(App.size(GB));
    }
}
