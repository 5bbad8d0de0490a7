package heddle.yarn.peer;

import java.io.IOException;
import org.apache.hadoop.security.proto.SecurityProtos.TokenProto;
import org.apache.hadoop.yarn.api.ApplicationClientProtocolPB;
import org.apache.hadoop.yarn.api.ApplicationMasterProtocolPB;
import org.apache.hadoop.yarn.api.ContainerManagementProtocolPB;
import org.apache.hadoop.yarn.proto.YarnProtos.ApplicationIdProto;
import org.apache.hadoop.yarn.proto.YarnProtos.ApplicationReportProto;
import org.apache.hadoop.yarn.proto.YarnProtos.ApplicationSubmissionContextProto;
import org.apache.hadoop.yarn.proto.YarnProtos.ContainerLaunchContextProto;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.GetApplicationReportRequestProto;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.GetApplicationReportResponseProto;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.GetNewApplicationRequestProto;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.GetNewApplicationResponseProto;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.SubmitApplicationRequestProto;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.SubmitApplicationResponseProto;

/** The load's side of one ResourceManager: its simulated fleet, and a client that submits applications. */
final class Cluster {
    record Options(Ports ports, Fleet.Options fleet, boolean handsOverInMemory) {}

    final EventLoop loop = new EventLoop();
    final Fleet fleet;
    private final Options options;
    private final RpcConnection client;
    private final NodeServer nodeServer;

    Cluster(Options options) throws IOException {
        this.options = options;
        client = RpcConnection.open(loop, options.ports().clients(), ApplicationClientProtocolPB.class);
        fleet = new Fleet(loop, options.ports().nodes(), options.fleet());
        nodeServer = new NodeServer(loop, fleet);
    }

    /** The scheduler takes events in order, so by the time it has accepted the application it knows every node. */
    Master newMaster() throws IOException {
        TokenProto token = tokenOf(submitUnmanaged());
        var scheduler = RpcConnection.open(loop, options.ports().masters(), ApplicationMasterProtocolPB.class, token);
        NodeClient nodes = options.handsOverInMemory()
                ? NodeClient.inMemory(fleet)
                : NodeClient.over(RpcConnection.open(loop, nodeServer.port(), ContainerManagementProtocolPB.class));
        return new Master(loop, scheduler, nodes);
    }

    private ApplicationIdProto submitUnmanaged() {
        ApplicationIdProto id = client.await(
                        "getNewApplication",
                        GetNewApplicationRequestProto.getDefaultInstance(),
                        GetNewApplicationResponseProto.parser())
                .getApplicationId();
        var application = ApplicationSubmissionContextProto.newBuilder()
                .setApplicationId(id)
                .setUnmanagedAm(true)
                .setMaxAppAttempts(1)
                .setAmContainerSpec(ContainerLaunchContextProto.getDefaultInstance());
        var request = SubmitApplicationRequestProto.newBuilder()
                .setApplicationSubmissionContext(application)
                .build();
        client.await("submitApplication", request, SubmitApplicationResponseProto.parser());
        return id;
    }

    /** A report holds the token from when the attempt is ready for its master. */
    private TokenProto tokenOf(ApplicationIdProto application) {
        var request = GetApplicationReportRequestProto.newBuilder()
                .setApplicationId(application)
                .build();
        while (true) {
            ApplicationReportProto report = client.await(
                            "getApplicationReport", request, GetApplicationReportResponseProto.parser())
                    .getApplicationReport();
            if (report.hasAmRmToken()) return report.getAmRmToken();
            if (report.getFinishTime() > 0) throw new IllegalStateException(report.getDiagnostics());
            loop.pause(1);
        }
    }
}
