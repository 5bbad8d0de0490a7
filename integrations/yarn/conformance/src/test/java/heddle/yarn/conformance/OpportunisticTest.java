package heddle.yarn.conformance;

import static heddle.yarn.conformance.Cluster.GB;
import static org.apache.hadoop.yarn.api.records.ExecutionType.GUARANTEED;
import static org.apache.hadoop.yarn.api.records.ExecutionType.OPPORTUNISTIC;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ContainerSubState;
import org.apache.hadoop.yarn.api.records.ContainerUpdateType;
import org.apache.hadoop.yarn.api.records.UpdateContainerError;
import org.apache.hadoop.yarn.api.records.UpdatedContainer;

/** From YARN's TestOpportunisticContainerAllocatorAMService and TestContainerSchedulerQueuing. */
class OpportunisticTest {
    @OnBoth
    void theyAreGrantedInTheSameCallAndCostNoGuaranteedRoom(Cluster cluster, App app) throws Exception {
        cluster.settle();
        app.ask(app.opportunisticOn(GB, "a"));
        app.ask(app.opportunisticOn(GB, "a"));
        assertThat(app.heartbeat().getAllocatedContainers())
                .extracting(Container::getExecutionType)
                .containsExactly(OPPORTUNISTIC, OPPORTUNISTIC);
        assertThat(cluster.report("a").getUsed().getMemorySize()).isZero();
    }

    @OnBoth
    void promotionChargesAContainerAndDemotionRefundsIt(Cluster cluster, App app) throws Exception {
        Container borrowed = app.run(app.obtain(app.opportunisticOn(GB, "a")));
        app.retype(borrowed, GUARANTEED);
        UpdatedContainer promotion = app.awaitUpdate(borrowed);
        Container promoted = promotion.getContainer();
        assertThat(promotion.getUpdateType()).isEqualTo(ContainerUpdateType.PROMOTE_EXECUTION_TYPE);
        assertThat(promoted)
                .extracting(Container::getExecutionType, Container::getVersion, Container::getNodeId)
                .containsExactly(GUARANTEED, 1, borrowed.getNodeId());
        cluster.awaitUsed("a", GB);

        app.retype(promoted, OPPORTUNISTIC);
        assertThat(app.heartbeat().getUpdatedContainers()).hasSize(cluster.either(1, 0));
        UpdatedContainer demotion = app.awaitUpdate(promoted);
        assertThat(demotion.getUpdateType()).isEqualTo(ContainerUpdateType.DEMOTE_EXECUTION_TYPE);
        assertThat(demotion.getContainer())
                .extracting(Container::getExecutionType, Container::getVersion)
                .containsExactly(OPPORTUNISTIC, 2);
        cluster.awaitUsed("a", 0);
    }

    @OnBoth
    void aPromotionThatWaitsCannotBeRepeated(Cluster cluster) throws Exception {
        App app = App.registered(cluster, context -> context.setQueue("small"));
        app.obtain(app.requestOn(4 * GB, "b"));
        Container borrowed = app.run(app.obtain(app.opportunisticOn(GB, "a")));
        app.retype(borrowed, GUARANTEED);
        app.settle();
        app.retype(borrowed, GUARANTEED);
        assertThat(app.awaitError().getReason()).isEqualTo("UPDATE_OUTSTANDING_ERROR");

        borrowed.setVersion(1);
        app.retype(borrowed, GUARANTEED);
        assertThat(app.awaitError())
                .extracting(UpdateContainerError::getReason, UpdateContainerError::getCurrentContainerVersion)
                .containsExactly("INCORRECT_CONTAINER_VERSION_ERROR", 0);
    }

    @OnBoth
    void withoutRoomTheyWaitOnTheNodeInYarnAndUngrantedInHeddle(Cluster cluster, App app) throws Exception {
        Container first = app.run(app.obtain(app.opportunisticOn(8 * GB, "a")));
        app.granted.clear();
        app.ask(app.opportunisticOn(4 * GB, "a"));
        app.ask(app.opportunisticOn(4 * GB, "a"));
        app.settle();
        List<Container> queued = List.copyOf(app.granted);
        assertThat(queued).hasSize(cluster.either(2, 0));
        for (Container container : queued) awaitQueued(app, container);

        app.scheduler.releaseAssignedContainer(first.getId());
        for (Container container : app.awaitGrants(2)) {
            if (queued.contains(container)) app.awaitRunning(container);
            else app.run(container);
        }
    }

    @OnBoth
    void aGuaranteedContainerEvictsOneAndTheNextRunsAfterIt(Cluster cluster, App app) throws Exception {
        Container victim = app.run(app.obtain(app.opportunisticOn(8 * GB, "a")));
        app.ask(app.opportunisticOn(8 * GB, "a"));
        app.settle();
        if (cluster instanceof YarnCluster) awaitQueued(app, app.granted.get(1));

        Container guaranteed = app.run(8 * GB);
        assertThat(app.awaitExit(victim)).isEqualTo(ContainerExitStatus.KILLED_BY_CONTAINER_SCHEDULER);
        app.nodes.stopContainer(guaranteed.getId(), guaranteed.getNodeId());
        Container next = app.awaitGrants(3).get(cluster.either(1, 2));
        assertThat(next.getExecutionType()).isEqualTo(OPPORTUNISTIC);
        if (cluster instanceof HeddleCluster) app.run(next);
        app.awaitRunning(next);
    }

    private static void awaitQueued(App app, Container container) throws Exception {
        app.start(container, "exec sleep 600");
        app.cluster.settle();
        assertThat(app.onNode(container).getContainerSubState()).isEqualTo(ContainerSubState.SCHEDULED);
    }
}
