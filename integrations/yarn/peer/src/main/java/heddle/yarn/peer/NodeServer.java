package heddle.yarn.peer;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.channels.SelectionKey;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import org.apache.hadoop.ipc.RpcConstants;
import org.apache.hadoop.ipc.protobuf.ProtobufRpcEngine2Protos.RequestHeaderProto;
import org.apache.hadoop.ipc.protobuf.RpcHeaderProtos.RpcRequestHeaderProto;
import org.apache.hadoop.ipc.protobuf.RpcHeaderProtos.RpcResponseHeaderProto;
import org.apache.hadoop.thirdparty.protobuf.MessageLite;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.ContainerUpdateRequestProto;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.StartContainersRequestProto;

/**
 * ContainerManagementProtocol over Hadoop RPC, on one port for the whole fleet. A master keeps one connection to it;
 * on a real cluster it would connect and log in to each node.
 */
final class NodeServer {
    private final EventLoop loop;
    private final Fleet fleet;
    private final ServerSocketChannel listening =
            ServerSocketChannel.open().bind(new InetSocketAddress("127.0.0.1", 0));

    NodeServer(EventLoop loop, Fleet fleet) throws IOException {
        this.loop = loop;
        this.fleet = fleet;
        loop.watch(listening, SelectionKey.OP_ACCEPT, () -> new Session(listening.accept()));
    }

    int port() {
        return listening.socket().getLocalPort();
    }

    private final class Session {
        private final FramedSocket socket;

        Session(SocketChannel channel) throws IOException {
            // The caller is on this thread too, and wrote its greeting as it connected, so this does not block.
            channel.socket()
                    .getInputStream()
                    .skipNBytes(RpcConstants.HEADER.capacity() + RpcConstants.HEADER_LEN_AFTER_HRPC_PART);
            socket = new FramedSocket(loop, channel, this::serve);
        }

        private void serve(FramedSocket.Frame frame) throws IOException {
            RpcRequestHeaderProto call = frame.next(RpcRequestHeaderProto.parser());
            if (call.getCallId() == RpcConstants.CONNECTION_CONTEXT_CALL_ID) return;
            String method = frame.next(RequestHeaderProto.parser()).getMethodName();
            MessageLite reply =
                    switch (method) {
                        case "startContainers" -> fleet.startContainers(
                                frame.next(StartContainersRequestProto.parser()));
                        case "updateContainer" -> fleet.updateContainer(
                                frame.next(ContainerUpdateRequestProto.parser()));
                        default -> throw new IOException("a simulated node does not serve " + method);
                    };
            var header = RpcResponseHeaderProto.newBuilder()
                    .setCallId(call.getCallId())
                    .setClientId(call.getClientId())
                    .setStatus(RpcResponseHeaderProto.RpcStatusProto.SUCCESS);
            socket.send(header.build(), reply);
        }
    }
}
