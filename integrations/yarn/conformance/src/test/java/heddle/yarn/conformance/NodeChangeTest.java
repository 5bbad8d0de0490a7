package heddle.yarn.conformance;

import static heddle.yarn.conformance.Cluster.GB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import java.util.List;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerState;
import org.apache.hadoop.yarn.api.records.NodeReport;
import org.apache.hadoop.yarn.api.records.NodeState;
import org.apache.hadoop.yarn.api.records.NodeUpdateType;
import org.apache.hadoop.yarn.api.records.PreemptionContainer;

/** From YARN's TestSchedulerOvercommit, and what a master hears when a node leaves. */
class NodeChangeTest {
    private static final int NEVER_MS = 600_000;

    @OnBoth
    void aShrinkWithoutADeadlineOnlyStopsNewGrants(Cluster cluster, App app) throws Exception {
        // No test gives this node a deadline, which YARN would remember.
        Container task = app.run(app.obtain(app.requestOn(4 * GB, "b")));
        cluster.resize("b", 2 * GB, -1);
        app.ask(app.requestOn(GB, "b"));
        assertThat(app.heartbeat().getPreemptionMessage()).isNull();
        app.settle();
        assertThat(app.granted).containsExactly(task);
        assertThat(app.completed).isEmpty();
        cluster.awaitUsed("b", 4 * GB);
    }

    @OnBoth
    void onlyYarnHoldsSuchAShrinkToAnEarlierDeadline(Cluster cluster, App app) throws Exception {
        Container task = app.run(4 * GB);
        cluster.resize("a", 6 * GB, 0);
        cluster.resize("a", 2 * GB, -1);
        if (cluster instanceof YarnCluster) app.awaitExit(task);
        app.settle();
        assertThat(app.completed).hasSize(cluster.either(1, 0));
    }

    @OnBoth
    void aShrinkWithNoTimeKills(Cluster cluster, App app) throws Exception {
        Container task = app.run(4 * GB);
        cluster.resize("a", 2 * GB, 0);
        assertThat(app.awaitExit(task)).isEqualTo(ContainerExitStatus.PREEMPTED);
    }

    @OnBoth
    void aShrinkWithADeadlineWarnsAndThenKills(Cluster cluster, App app) throws Exception {
        Container task = app.run(4 * GB);
        cluster.resize("a", 2 * GB, NEVER_MS);
        assertThat(victimsOf(app.heartbeatUntil(news -> news.getPreemptionMessage() != null)))
                .containsExactly(task.getId());
        assertThat(app.completed).isEmpty();
        // The deadline comes near only now, so that no machine is too slow to see the warning.
        cluster.resize("a", GB, 500);
        assertThat(app.awaitExit(task)).isEqualTo(ContainerExitStatus.PREEMPTED);
    }

    @OnBoth
    void growingTheNodeBackSparesTheVictim(Cluster cluster, App app) throws Exception {
        Container task = app.run(4 * GB);
        cluster.resize("a", 2 * GB, NEVER_MS);
        app.heartbeatUntil(news -> news.getPreemptionMessage() != null);
        cluster.resize("a", 8 * GB, 0);
        app.heartbeatUntil(news -> news.getPreemptionMessage() == null);
        app.settle();
        assertThat(app.completed).isEmpty();
        assertThat(app.onNode(task).getState()).isEqualTo(ContainerState.RUNNING);
    }

    @OnBoth
    void yarnWarnsOnceAndHeddleInEveryReply(Cluster cluster, App app) throws Exception {
        Container task = app.run(4 * GB);
        cluster.resize("a", 2 * GB, NEVER_MS);
        app.heartbeatUntil(news -> news.getPreemptionMessage() != null);
        assertThat(victimsOf(app.settle())).isEqualTo(cluster.either(List.of(), List.of(task.getId())));
    }

    @OnBoth
    void yarnKillsTheNewestAndHeddleWhatLosesLeast(Cluster cluster, App app) throws Exception {
        Container olderButIdle = app.obtain(app.requestOn(2 * GB, "a"));
        Container newer = app.run(2 * GB);
        cluster.resize("a", 2 * GB, 0);
        Container victim = cluster.either(newer, olderButIdle);
        assertThat(app.awaitExit(victim)).isEqualTo(ContainerExitStatus.PREEMPTED);
        app.settle();
        assertThat(app.completed).containsOnlyKeys(victim.getId());
    }

    @OnBoth
    void aMasterHearsOfADrainAndLosesTheContainersOfALostNode(Cluster cluster, App app) throws Exception {
        cluster.addNode("d", GB);
        Container task = app.run(app.obtain(app.requestOn(GB, "d")));
        cluster.drain("d");
        app.heartbeatUntil(news -> app.changedNodes.stream()
                .anyMatch(node -> node.getNodeUpdateType() == NodeUpdateType.NODE_DECOMMISSIONING));
        assertThat(app.changedNodes)
                .extracting(NodeReport::getNodeId, NodeReport::getNodeState)
                .contains(tuple(task.getNodeId(), NodeState.DECOMMISSIONING));
        assertThat(app.completed).isEmpty();
        cluster.lose("d");
        assertThat(app.awaitExit(task)).isEqualTo(ContainerExitStatus.ABORTED);
    }

    private static List<ContainerId> victimsOf(AllocateResponse news) {
        if (news.getPreemptionMessage() == null) return List.of();
        return news.getPreemptionMessage().getContract().getContainers().stream()
                .map(PreemptionContainer::getId)
                .toList();
    }
}
