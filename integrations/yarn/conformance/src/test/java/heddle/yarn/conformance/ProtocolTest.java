package heddle.yarn.conformance;

import static heddle.yarn.conformance.Cluster.GB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.tuple;

import java.util.List;
import org.apache.hadoop.yarn.api.ApplicationMasterProtocol;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateRequest;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.protocolrecords.FinishApplicationMasterRequest;
import org.apache.hadoop.yarn.api.protocolrecords.RegisterApplicationMasterRequest;
import org.apache.hadoop.yarn.api.protocolrecords.RegisterApplicationMasterResponse;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerUpdateType;
import org.apache.hadoop.yarn.api.records.ExecutionType;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceBlacklistRequest;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.api.records.UpdateContainerError;
import org.apache.hadoop.yarn.api.records.UpdateContainerRequest;
import org.apache.hadoop.yarn.api.records.YarnApplicationState;
import org.apache.hadoop.yarn.exceptions.ApplicationMasterNotRegisteredException;
import org.apache.hadoop.yarn.exceptions.InvalidApplicationMasterRequestException;
import org.apache.hadoop.yarn.exceptions.InvalidContainerReleaseException;
import org.apache.hadoop.yarn.exceptions.InvalidResourceBlacklistRequestException;
import org.apache.hadoop.yarn.exceptions.InvalidResourceRequestException;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.SchedulerResourceTypes;

/** The rules of the calls themselves, also those that AMRMClient never breaks. */
class ProtocolTest {
    private static final RegisterApplicationMasterRequest REGISTER =
            RegisterApplicationMasterRequest.newInstance("", -1, "");

    private ApplicationMasterProtocol protocol;
    private int responseId;

    @OnBoth
    void registeringTellsTheQueueAndItsLargestContainer(Cluster cluster) throws Exception {
        RegisterApplicationMasterResponse welcome = App.submitted(
                        cluster, cluster.conf(), context -> context.setQueue("root.small"))
                .register();
        assertThat(welcome.getQueue()).isEqualTo("root.small");
        assertThat(welcome.getMaximumResourceCapability().getMemorySize()).isEqualTo(cluster.either(8L * GB, 4L * GB));
        assertThat(welcome.getSchedulerResourceTypes())
                .containsExactlyInAnyOrder(SchedulerResourceTypes.MEMORY, SchedulerResourceTypes.CPU);
        assertThat(welcome.getContainersFromPreviousAttempts()).isEmpty();
    }

    @OnBoth
    void registeringTwiceIsAnError(App app) throws Exception {
        for (App master : List.of(app, app.successor()))
            assertThatThrownBy(master::register)
                    .isInstanceOf(InvalidApplicationMasterRequestException.class)
                    .hasMessageContaining("already registered");
        assertThat(app.heartbeat().getNumClusterNodes()).isEqualTo(3);
    }

    @OnBoth
    void aMasterMustRegisterFirst(Cluster cluster) throws Exception {
        protocol = App.submitted(cluster, cluster.conf(), context -> {}).protocol();
        assertThatThrownBy(() -> send(call())).isInstanceOf(ApplicationMasterNotRegisteredException.class);
        assertThatThrownBy(() -> protocol.finishApplicationMaster(
                        FinishApplicationMasterRequest.newInstance(FinalApplicationStatus.SUCCEEDED, "", "")))
                .isInstanceOf(ApplicationMasterNotRegisteredException.class);
    }

    @OnBoth
    void theLastResponseIdGetsTheSameReplyAndAnyOtherAnError(Cluster cluster) throws Exception {
        register(cluster, "default");
        Container container = obtain(GB);
        AllocateResponse replay = protocol.allocate(call().responseId(responseId - 1)
                .releaseList(List.of(container.getId()))
                .build());
        assertThat(replay.getResponseId()).isEqualTo(responseId);
        assertThat(replay.getAllocatedContainers()).containsExactly(container);
        for (int wrong : List.of(responseId + 1, responseId + 2, Integer.MAX_VALUE - 1))
            assertThatThrownBy(() -> protocol.allocate(call().responseId(wrong).build()))
                    .isInstanceOf(InvalidApplicationMasterRequestException.class)
                    .hasMessageContaining("expect responseId to be " + responseId);
        assertThat(settle(cluster).getCompletedContainersStatuses()).isEmpty();
    }

    @OnBoth
    void aBadAskBlacklistOrReleaseFailsTheWholeCall(Cluster cluster, App other) throws Exception {
        ContainerId foreign = other.obtain(App.request(GB)).getId();
        register(cluster, "small");
        List<ResourceRequest> good = List.of(row(GB, 1));
        assertThatThrownBy(() -> send(call().askList(List.of(row(GB, 1), row(9 * GB, 1)))))
                .isInstanceOf(InvalidResourceRequestException.class);
        assertThatThrownBy(() -> send(call().askList(good)
                        .resourceBlacklistRequest(ResourceBlacklistRequest.newInstance(List.of("*"), List.of()))))
                .isInstanceOf(InvalidResourceBlacklistRequestException.class);
        assertThatThrownBy(() -> send(call().askList(good).releaseList(List.of(foreign))))
                .isInstanceOf(InvalidContainerReleaseException.class);
        assertThat(settle(cluster).getAllocatedContainers()).isEmpty();
    }

    @OnBoth
    void aBadUpdateFailsByItself(Cluster cluster) throws Exception {
        register(cluster, "small");
        Container container = obtain(GB);
        Container unknown = Container.newInstance(
                ContainerId.newContainerId(container.getId().getApplicationAttemptId(), 999_999),
                null,
                "",
                App.size(GB),
                null,
                null);
        List<UpdateContainerRequest> updates = List.of(
                App.resizing(unknown, 2 * GB),
                App.resizing(container, 9 * GB),
                App.resizing(container, GB / 2),
                App.resizing(container, GB / 4));
        AllocateResponse news = send(call().updateRequests(updates));
        assertThat(news.getUpdateErrors())
                .extracting(UpdateContainerError::getReason, UpdateContainerError::getCurrentContainerVersion)
                .containsExactly(
                        tuple("INVALID_CONTAINER_ID", -1),
                        tuple("RESOURCE_OUTSIDE_ALLOWED_RANGE", 0),
                        tuple("UPDATE_OUTSTANDING_ERROR", 0));
        assertThat(news.getUpdatedContainers())
                .extracting(update -> update.getContainer().getResource())
                .containsExactly(App.size(GB / 2));
    }

    @OnBoth
    void aChangeToTheSameTypeGetsNoAnswer(Cluster cluster) throws Exception {
        register(cluster, "default");
        Container container = obtain(GB);
        for (AllocateResponse news : List.of(
                send(call().updateRequests(List.of(App.retyping(container, ExecutionType.GUARANTEED)))),
                settle(cluster))) {
            assertThat(news.getUpdatedContainers()).isEmpty();
            assertThat(news.getUpdateErrors()).isEmpty();
        }
    }

    @OnBoth
    void onlyHeddleKeepsAMasterFromUpdatingAnothersContainer(Cluster cluster, App other) throws Exception {
        Container foreign = other.run(GB);
        register(cluster, "default");
        AllocateResponse news = send(call().updateRequests(List.of(App.resizing(foreign, 9 * GB))));
        assertThat(news.getUpdateErrors())
                .extracting(UpdateContainerError::getReason)
                .containsExactly(cluster.either("RESOURCE_OUTSIDE_ALLOWED_RANGE", "INVALID_CONTAINER_ID"));
    }

    @OnBoth
    void onlyHeddleGrowsOneResourceAndShrinksAnotherAtOnce(Cluster cluster) throws Exception {
        register(cluster, "default");
        Container container = obtain(2 * GB);
        var mixed = UpdateContainerRequest.newInstance(
                0, container.getId(), ContainerUpdateType.INCREASE_RESOURCE, Resource.newInstance(GB, 2), null);
        AllocateResponse first = send(call().updateRequests(List.of(mixed)));
        AllocateResponse news = first.getUpdatedContainers().isEmpty()
                ? Await.value(() -> send(call()), reply -> !reply.getUpdatedContainers()
                        .isEmpty())
                : first;
        assertThat(news.getUpdatedContainers().get(0).getContainer().getResource())
                .isEqualTo(Resource.newInstance(cluster.either(2 * GB, GB), 2));
    }

    @OnBoth
    void finishingEndsTheApplicationAndItsContainers(Cluster cluster, App app) throws Exception {
        app.run(GB);
        app.scheduler.unregisterApplicationMaster(FinalApplicationStatus.SUCCEEDED, "all done", "");
        ApplicationReport report =
                Await.value(app::report, now -> now.getYarnApplicationState() == YarnApplicationState.FINISHED);
        assertThat(report.getFinalApplicationStatus()).isEqualTo(FinalApplicationStatus.SUCCEEDED);
        assertThat(report.getDiagnostics()).isEqualTo("all done");
        cluster.awaitUsed("a", 0);
    }

    private void register(Cluster cluster, String queue) throws Exception {
        protocol = App.submitted(cluster, cluster.conf(), context -> context.setQueue(queue))
                .protocol();
        protocol.registerApplicationMaster(REGISTER);
    }

    private AllocateRequest.AllocateRequestBuilder call() {
        return AllocateRequest.newBuilder().responseId(responseId);
    }

    private AllocateResponse send(AllocateRequest.AllocateRequestBuilder call) throws Exception {
        AllocateResponse news = protocol.allocate(call.build());
        responseId = news.getResponseId();
        return news;
    }

    private AllocateResponse settle(Cluster cluster) throws Exception {
        cluster.settle();
        return send(call());
    }

    private static ResourceRequest row(int memoryMb, int count) {
        return ResourceRequest.newInstance(Priority.newInstance(1), ResourceRequest.ANY, App.size(memoryMb), count);
    }

    private Container obtain(int memoryMb) throws Exception {
        AllocateResponse first = send(call().askList(List.of(row(memoryMb, 1))));
        AllocateResponse news = first.getAllocatedContainers().isEmpty()
                ? Await.value(() -> send(call()), reply -> !reply.getAllocatedContainers()
                        .isEmpty())
                : first;
        return news.getAllocatedContainers().get(0);
    }
}
