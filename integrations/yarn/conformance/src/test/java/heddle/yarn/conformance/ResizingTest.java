package heddle.yarn.conformance;

import static heddle.yarn.conformance.Cluster.GB;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ContainerState;
import org.apache.hadoop.yarn.api.records.ContainerUpdateType;
import org.apache.hadoop.yarn.api.records.UpdateContainerError;
import org.apache.hadoop.yarn.api.records.UpdatedContainer;

/** From YARN's TestContainerResizing, TestIncreaseAllocationExpirer and TestAMRMClient. */
class ResizingTest {
    @OnBoth
    void anIncreaseIsGrantedAndCharged(Cluster cluster, App app) throws Exception {
        Container container = app.run(GB);
        app.resize(container, 3 * GB);
        UpdatedContainer update = app.awaitUpdate(container);
        assertThat(update.getUpdateType()).isEqualTo(ContainerUpdateType.INCREASE_RESOURCE);
        assertThat(update.getContainer().getResource()).isEqualTo(App.size(3 * GB));
        assertThat(update.getContainer().getVersion()).isEqualTo(1);
        cluster.awaitUsed("a", 3 * GB);
    }

    @OnBoth
    void yarnAnswersADecreaseAtOnceAndHeddleOnceTheMachineHasMadeIt(Cluster cluster, App app) throws Exception {
        Container container = app.run(3 * GB);
        app.resize(container, GB);
        assertThat(app.heartbeat().getUpdatedContainers()).hasSize(cluster.either(1, 0));
        assertThat(app.awaitUpdate(container).getUpdateType()).isEqualTo(ContainerUpdateType.DECREASE_RESOURCE);
        cluster.awaitUsed("a", GB);
        app.awaitSizeOnNode(container, GB);
    }

    @OnBoth
    void anIncreaseWaitsForRoomOnItsNode(Cluster cluster, App app) throws Exception {
        Container first = app.run(GB);
        Container second = app.run(2 * GB);
        app.resize(first, 7 * GB);
        app.settle();
        assertThat(app.updated).isEmpty();
        app.scheduler.releaseAssignedContainer(second.getId());
        assertThat(app.awaitUpdate(first).getContainer().getResource()).isEqualTo(App.size(7 * GB));
        cluster.awaitUsed("a", 7 * GB);
    }

    @OnBoth
    void anIncreaseToTheSameSizeCancelsOneThatWaits(Cluster cluster, App app) throws Exception {
        Container first = app.run(GB);
        Container second = app.run(2 * GB);
        app.resize(first, 7 * GB);
        app.settle();
        app.resize(first, GB);
        app.scheduler.releaseAssignedContainer(second.getId());
        app.awaitExit(second);
        app.settle();
        assertThat(app.updated).isEmpty();
        assertThat(app.errors).isEmpty();
        cluster.awaitUsed("a", GB);
    }

    @OnBoth
    void anIncreaseWaitsUnderItsQueuesLimit(Cluster cluster) throws Exception {
        App app = App.registered(cluster, context -> context.setQueue("small"));
        Container first = app.run(GB);
        Container second = app.run(2 * GB);
        app.resize(second, 4 * GB);
        app.settle();
        assertThat(app.updated).isEmpty();
        cluster.awaitUsed("a", 3 * GB);
        app.scheduler.releaseAssignedContainer(first.getId());
        assertThat(app.awaitUpdate(second).getContainer().getResource()).isEqualTo(App.size(4 * GB));
    }

    @OnBoth
    void anIncreaseThatReachedTheNodeLasts(Cluster cluster, App app) throws Exception {
        Container grown = app.resized(app.run(GB), 3 * GB);
        app.nodes.updateContainerResource(grown);
        outlastGrants(app);
        cluster.awaitUsed("a", 3 * GB);
        app.awaitSizeOnNode(grown, 3 * GB);
    }

    @OnBoth
    void onlyYarnUndoesAnIncreaseWhoseTokenGoesUnused(Cluster cluster, App app) throws Exception {
        Container grown = app.resized(app.run(GB), 3 * GB);
        outlastGrants(app);
        cluster.awaitUsed("a", cluster.either(GB, 3 * GB));
        app.awaitSizeOnNode(grown, cluster.either(GB, 3 * GB));
    }

    @OnBoth
    void anUpdateOfAnOldVersionIsToldTheCurrentOne(App app) throws Exception {
        Container original = app.run(GB);
        app.resized(original, 3 * GB);
        app.resize(original, 5 * GB);
        UpdateContainerError error = app.awaitError();
        assertThat(error.getReason()).isEqualTo("INCORRECT_CONTAINER_VERSION_ERROR");
        assertThat(error.getCurrentContainerVersion()).isEqualTo(1);
    }

    @OnBoth
    void ofTwoIncreasesYarnKeepsTheOneWhoseTokenWasUsedAndHeddleTheLast(Cluster cluster, App app) throws Exception {
        Container three = app.resized(app.run(GB), 3 * GB);
        app.resized(three, 5 * GB);
        app.nodes.updateContainerResource(three);
        outlastGrants(app);
        cluster.awaitUsed("a", cluster.either(3 * GB, 5 * GB));
        app.awaitSizeOnNode(three, cluster.either(3 * GB, 5 * GB));
    }

    @OnBoth
    void aDecreaseAfterAnIncreaseStandsOnceTheNodeHasIt(Cluster cluster, App app) throws Exception {
        int unit = GB / 4;
        List<Container> grown = new ArrayList<>();
        for (int i = 0; i < 3; i++) grown.add(app.resized(app.run(3 * unit), 6 * unit));
        app.nodes.updateContainerResource(grown.get(2));
        cluster.settle();
        app.resized(grown.get(0), 2 * unit);
        app.resized(grown.get(1), 4 * unit);
        app.resized(grown.get(2), 4 * unit);

        app.awaitSizeOnNode(grown.get(0), 2 * unit);
        app.awaitSizeOnNode(grown.get(1), 4 * unit);
        app.awaitSizeOnNode(grown.get(2), 4 * unit);
        outlastGrants(app);
        cluster.awaitUsed("a", (2 + 4 + 4) * unit);
    }

    @OnBoth
    void onlyTheLastChangeOfEachContainerThatIsKeptIsMade(Cluster cluster, App app) throws Exception {
        Container first = app.run(GB);
        Container second = app.run(GB);
        Container third = app.run(GB);
        app.resize(first, 2 * GB);
        app.resize(first, 4 * GB);
        app.resize(first, GB / 2);
        app.resize(second, 2 * GB);
        app.resize(third, 2 * GB);
        app.scheduler.releaseAssignedContainer(third.getId());
        assertThat(app.awaitUpdate(first).getContainer().getResource()).isEqualTo(App.size(GB / 2));
        assertThat(app.awaitUpdate(second).getContainer().getResource()).isEqualTo(App.size(2 * GB));
        app.awaitExit(third);
        assertThat(app.updated).hasSize(2);
        // The client still sends the third increase, and YARN sometimes keeps its room until the application ends.
        if (cluster instanceof HeddleCluster) cluster.awaitUsed("a", GB / 2 + 2 * GB);
    }

    @OnBoth
    void aNewIncreaseReplacesOneThatWaits(Cluster cluster) throws Exception {
        App app = App.registered(cluster, context -> context.setQueue("small"));
        Container first = app.run(GB);
        app.run(2 * GB);
        app.resize(first, 4 * GB);
        app.settle();
        assertThat(app.resized(first, 2 * GB).getResource()).isEqualTo(App.size(2 * GB));
        cluster.awaitUsed("a", 4 * GB);
    }

    @OnBoth
    void aDecreaseCancelsAnIncreaseThatWaits(Cluster cluster, App app) throws Exception {
        Container first = app.run(2 * GB);
        Container second = app.run(4 * GB);
        app.resize(first, 7 * GB);
        app.settle();
        assertThat(app.resized(first, GB).getResource()).isEqualTo(App.size(GB));
        app.scheduler.releaseAssignedContainer(second.getId());
        app.awaitExit(second);
        app.settle();
        assertThat(app.updated).hasSize(1);
        cluster.awaitUsed("a", GB);
    }

    @OnBoth
    void onlyHeddleRefusesToShrinkAProcessBelowItsUse(Cluster cluster, App app) throws Exception {
        Container container = app.start(app.obtain(app.requestOn(GB, "a")), LaunchingTest.HOLD_200_MB);
        app.awaitRunning(container);
        cluster.settle();
        if (cluster instanceof HeddleCluster heddle)
            Await.until(() -> heddle.output(container, "stderr").contains("held"));
        app.resize(container, 128);
        if (cluster instanceof HeddleCluster) {
            assertThat(app.awaitError().getReason()).startsWith("memory-in-use: ");
            assertThat(app.onNode(container).getState()).isEqualTo(ContainerState.RUNNING);
        } else {
            assertThat(app.awaitExit(container)).isEqualTo(ContainerExitStatus.KILLED_EXCEEDED_PMEM);
        }
    }

    /** Lets the time pass in which a grant must reach its node, and proves it by a grant that is taken back. */
    private static void outlastGrants(App app) throws Exception {
        app.cluster.settle();
        app.cluster.expireGrantsSoon(true);
        assertThat(app.awaitExit(app.obtain(app.requestOn(GB, "b")))).isEqualTo(ContainerExitStatus.ABORTED);
        app.settle();
    }
}
