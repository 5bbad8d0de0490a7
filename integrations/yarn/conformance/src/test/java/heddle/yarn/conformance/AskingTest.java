package heddle.yarn.conformance;

import static heddle.yarn.conformance.Cluster.GB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import java.util.stream.Stream;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.client.api.AMRMClient.ContainerRequest;
import org.apache.hadoop.yarn.exceptions.InvalidResourceRequestException;

/** Counts, priorities, locality, the blacklist and labels. */
class AskingTest {
    @OnBoth
    void aGrantEchoesItsRequest(Cluster cluster, App app) throws Exception {
        Container container = app.obtain(app.requestOn(GB, "b")
                .priority(Priority.newInstance(20))
                .allocationRequestId(Long.MAX_VALUE)
                .capability(Resource.newInstance(GB, 3)));
        assertThat(container.getPriority().getPriority()).isEqualTo(20);
        assertThat(container.getAllocationRequestId()).isEqualTo(Long.MAX_VALUE);
        assertThat(container.getResource()).isEqualTo(Resource.newInstance(GB, 3));
        assertThat(container.getVersion()).isZero();
        assertThat(container.getNodeId().getHost()).isEqualTo(cluster.host("b"));
        assertThat(container.getId().getApplicationAttemptId().getApplicationId())
                .isEqualTo(app.id);
    }

    @OnBoth
    void aCountIsWhatIsOutstandingAndZeroCancels(App app) throws Exception {
        var same = app.requestOn(4 * GB, "a");
        ContainerRequest request = app.ask(same);
        for (int i = 0; i < 3; i++) app.ask(same);
        List<Container> first = List.copyOf(app.awaitGrants(2));
        for (int i = 0; i < 3; i++) app.scheduler.removeContainerRequest(request);
        first.forEach(container -> app.scheduler.releaseAssignedContainer(container.getId()));
        app.awaitGrants(3);
        app.scheduler.removeContainerRequest(request);
        app.settle();
        assertThat(app.granted).hasSize(3);

        ContainerRequest withdrawn = app.ask(app.requestOn(8 * GB, "a"));
        app.settle();
        app.scheduler.removeContainerRequest(withdrawn);
        app.scheduler.releaseAssignedContainer(app.granted.get(2).getId());
        app.settle();
        assertThat(app.granted).hasSize(3);
    }

    @OnBoth
    void onlyYarnOverAsksWhenAResendCrossesAGrant(Cluster cluster, App app, App other) throws Exception {
        Container blocker = other.obtain(other.requestOn(8 * GB, "a"));
        var same = app.requestOn(GB, "a");
        app.ask(same);
        app.heartbeat();
        other.scheduler.releaseAssignedContainer(blocker.getId());
        other.heartbeat();
        cluster.awaitUsed("a", GB);
        app.ask(same);
        app.awaitGrants(cluster.either(3, 2));
        app.settle();
        assertThat(app.granted).hasSize(cluster.either(3, 2));
    }

    @OnBoth
    void onlyYarnOverAsksWhenAHeartbeatComesBetweenRemovals(Cluster cluster, App app) throws Exception {
        var same = app.requestOn(GB, "a");
        List<ContainerRequest> requests = List.of(app.ask(same), app.ask(same), app.ask(same));
        app.awaitGrants(3);
        app.scheduler.removeContainerRequest(requests.get(0));
        app.heartbeat();
        app.awaitGrants(cluster.either(5, 3));
        requests.subList(1, 3).forEach(app.scheduler::removeContainerRequest);
        app.settle();
        assertThat(app.granted).hasSize(cluster.either(5, 3));
    }

    @OnBoth
    void aNewRequestIsGrantedThoughTheCountFell(Cluster cluster, App app) throws Exception {
        var same = app.requestOn(GB, "a");
        List<ContainerRequest> requests = List.of(app.ask(same), app.ask(same));
        app.awaitGrants(2);
        requests.forEach(app.scheduler::removeContainerRequest);
        app.ask(same);
        app.awaitGrants(3);
        app.settle();
        assertThat(app.granted).hasSize(3);
    }

    @OnBoth
    void aGrantThatDiesUnseenIsMadeAgain(Cluster cluster, App app, App other) throws Exception {
        Container blocker = other.obtain(other.requestOn(8 * GB, "a"));
        app.ask(app.requestOn(2 * GB, "a"));
        app.heartbeat();
        other.scheduler.releaseAssignedContainer(blocker.getId());
        other.heartbeat();
        cluster.awaitUsed("a", 2 * GB);
        cluster.resize("a", GB, 0);
        cluster.awaitUsed("a", 0);
        cluster.resize("a", 8 * GB, -1);
        Container container = app.awaitGrants(1).get(0);
        app.settle();
        assertThat(app.granted).hasSize(1);
        assertThat(app.completed).hasSize(1).doesNotContainKey(container.getId());
    }

    @OnBoth
    void onlyHeddleKeepsTwoSizesApartUnderOnePriorityAndId(Cluster cluster, App app) throws Exception {
        app.ask(App.request(GB).allocationRequestId(0));
        app.ask(App.request(2 * GB).allocationRequestId(0));
        app.awaitGrants(cluster.either(1, 2));
        app.settle();
        assertThat(app.granted).hasSize(cluster.either(1, 2));
    }

    @OnBoth
    void onlyYarnRoundsSizesUp(Cluster cluster, App app) throws Exception {
        assertThat(app.obtain(App.request(200)).getResource().getMemorySize()).isEqualTo(cluster.either(256L, 200L));
    }

    @OnBoth
    void aContainerLargerThanAnyNodeFailsOnYarnAndWaitsOnHeddle(Cluster cluster, App app) throws Exception {
        app.ask(App.request(9 * GB));
        if (cluster instanceof YarnCluster)
            assertThatThrownBy(app::heartbeat).isInstanceOf(InvalidResourceRequestException.class);
        else assertThat(app.settle().getAllocatedContainers()).isEmpty();
    }

    @OnBoth
    void theLowerPriorityNumberIsServedFirst(App app) throws Exception {
        app.ask(app.requestOn(8 * GB, "a").priority(Priority.newInstance(9)));
        app.ask(app.requestOn(8 * GB, "a").priority(Priority.newInstance(2)));
        app.ask(app.requestOn(8 * GB, "a").priority(Priority.newInstance(5)));
        for (int i = 0; i < 3; i++)
            app.scheduler.releaseAssignedContainer(app.awaitGrants(i + 1).get(i).getId());
        assertThat(app.granted)
                .extracting(container -> container.getPriority().getPriority())
                .containsExactly(2, 5, 9);
    }

    @OnBoth
    void eachHostGetsNoMoreThanWasAskedOfIt(Cluster cluster, App app) throws Exception {
        for (String node : List.of("a", "a", "b", "b", "b"))
            app.ask(app.requestOn(GB, node).allocationRequestId(0));
        assertThat(App.hostsOf(app.awaitGrants(5)))
                .containsExactlyInAnyOrderElementsOf(
                        Stream.of("a", "a", "b", "b", "b").map(cluster::host).toList());
    }

    @OnBoth
    void aRequestForEitherOfTwoHostsGetsOneContainer(Cluster cluster, App app) throws Exception {
        app.obtain(app.requestOn(8 * GB, "a"));
        app.ask(app.requestOn(GB, "a", "b"));
        app.awaitGrants(2);
        app.settle();
        assertThat(App.hostsOf(app.granted)).containsExactly(cluster.host("a"), cluster.host("b"));
    }

    @OnBoth
    void relaxedLocalityGoesElsewhereWhenTheHostIsFull(Cluster cluster, App app) throws Exception {
        app.obtain(app.requestOn(8 * GB, "b"));
        assertThat(app.obtain(app.requestOn(4 * GB, "b").relaxLocality(true))
                        .getNodeId()
                        .getHost())
                .isEqualTo(cluster.host("a"));
    }

    @OnBoth
    void aBlacklistedHostGetsNothingUntilItIsTakenOff(Cluster cluster, App app) throws Exception {
        app.scheduler.updateBlacklist(List.of(cluster.host("a")), null);
        var same = App.request(8 * GB);
        app.ask(same);
        app.ask(same);
        app.awaitGrants(1);
        app.settle();
        assertThat(App.hostsOf(app.granted)).containsExactly(cluster.host("b"));
        app.scheduler.updateBlacklist(null, List.of(cluster.host("a")));
        assertThat(App.hostsOf(app.awaitGrants(2))).containsExactly(cluster.host("b"), cluster.host("a"));
    }

    @OnBoth
    void aLabelChoosesNodesAndDefaultsToTheApplications(Cluster cluster, App app) throws Exception {
        App labelled = App.registered(cluster, context -> context.setNodeLabelExpression("fast"));
        List<Container> containers =
                List.of(app.obtain(App.request(GB).nodeLabelsExpression("fast")), labelled.obtain(App.request(GB)));
        assertThat(App.hostsOf(containers)).containsOnly(cluster.host("c"));
    }

    @OnBoth
    void onlyYarnKeepsALabelledNodeForThoseWhoNameTheLabel(Cluster cluster, App app) throws Exception {
        app.ask(app.requestOn(GB, "c"));
        app.settle();
        assertThat(app.granted).hasSize(cluster.either(0, 1));
    }

    @OnBoth
    void headroomIsWhatTheQueueMayStillHave(Cluster cluster) throws Exception {
        App app = App.registered(cluster, context -> context.setQueue("small"));
        app.obtain(App.request(GB));
        assertThat(app.settle().getAvailableResources().getMemorySize()).isEqualTo(3 * GB);
    }
}
