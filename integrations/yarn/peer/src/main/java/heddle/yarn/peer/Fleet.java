package heddle.yarn.peer;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.security.proto.SecurityProtos.TokenProto;
import org.apache.hadoop.yarn.proto.YarnProtos.ContainerProto;
import org.apache.hadoop.yarn.proto.YarnProtos.NodeIdProto;
import org.apache.hadoop.yarn.proto.YarnSecurityTokenProtos.ContainerTokenIdentifierProto;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.ContainerUpdateRequestProto;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.ContainerUpdateResponseProto;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.StartContainerRequestProto;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.StartContainersRequestProto;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.StartContainersResponseProto;

/** The simulated nodes. A container's token says which of them a master's call is for; its signature is not checked. */
final class Fleet {
    record Options(int nodes, int slotsPerNode, double heartbeatMs, boolean reportsExitsAtOnce) {}

    private static final int NODE_PORT = 8041;

    private final Map<String, SimulatedNode> byAddress = new HashMap<>();
    private final double heartbeatMs;

    Fleet(EventLoop loop, int trackerPort, Options options) throws IOException {
        heartbeatMs = options.heartbeatMs();
        for (int i = 0; i < options.nodes(); i++) {
            // Nothing connects to this address, but a container's token needs a name that resolves.
            var id = NodeIdProto.newBuilder()
                    .setHost("127.1." + i / 256 + "." + i % 256)
                    .setPort(NODE_PORT)
                    .build();
            byAddress.put(addressOf(id), new SimulatedNode(loop, trackerPort, id, options));
        }
        spreadHeartbeats();
    }

    /** Nodes that last reported exits together would otherwise all be silent for an interval, with nothing scheduled. */
    void spreadHeartbeats() {
        for (SimulatedNode node : byAddress.values()) node.beatIn(Math.random() * heartbeatMs);
    }

    SimulatedNode nodeOf(ContainerProto container) {
        return byAddress.get(addressOf(container.getNodeId()));
    }

    /** A launch's command is the milliseconds for which it runs. */
    StartContainersResponseProto startContainers(StartContainersRequestProto request) {
        var reply = StartContainersResponseProto.newBuilder();
        for (StartContainerRequestProto launch : request.getStartContainerRequestList()) {
            ContainerTokenIdentifierProto grant = decode(launch.getContainerToken());
            double runMs = Double.parseDouble(launch.getContainerLaunchContext().getCommand(0));
            Slots.require(1, grant.getResource());
            byAddress.get(grant.getNmHostAddr()).start(grant.getContainerId(), runMs);
            reply.addSucceededRequests(grant.getContainerId());
        }
        return reply.build();
    }

    ContainerUpdateResponseProto updateContainer(ContainerUpdateRequestProto request) {
        var reply = ContainerUpdateResponseProto.newBuilder();
        for (TokenProto token : request.getUpdateContainerTokenList()) {
            ContainerTokenIdentifierProto grant = decode(token);
            var container =
                    ContainerProto.newBuilder().setId(grant.getContainerId()).setResource(grant.getResource());
            byAddress.get(grant.getNmHostAddr()).grow(container.build());
            reply.addSucceededRequests(grant.getContainerId());
        }
        return reply.build();
    }

    private static String addressOf(NodeIdProto node) {
        return node.getHost() + ":" + node.getPort();
    }

    private static ContainerTokenIdentifierProto decode(TokenProto token) {
        try {
            return ContainerTokenIdentifierProto.parseFrom(token.getIdentifier());
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
