package heddle.yarn.peer;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.hadoop.ipc.ClientId;
import org.apache.hadoop.ipc.RPC;
import org.apache.hadoop.ipc.RpcConstants;
import org.apache.hadoop.ipc.Server.AuthProtocol;
import org.apache.hadoop.ipc.protobuf.IpcConnectionContextProtos.IpcConnectionContextProto;
import org.apache.hadoop.ipc.protobuf.IpcConnectionContextProtos.UserInformationProto;
import org.apache.hadoop.ipc.protobuf.ProtobufRpcEngine2Protos.RequestHeaderProto;
import org.apache.hadoop.ipc.protobuf.RpcHeaderProtos.RpcKindProto;
import org.apache.hadoop.ipc.protobuf.RpcHeaderProtos.RpcRequestHeaderProto;
import org.apache.hadoop.ipc.protobuf.RpcHeaderProtos.RpcResponseHeaderProto;
import org.apache.hadoop.ipc.protobuf.RpcHeaderProtos.RpcSaslProto;
import org.apache.hadoop.security.proto.SecurityProtos.TokenProto;
import org.apache.hadoop.thirdparty.protobuf.ByteString;
import org.apache.hadoop.thirdparty.protobuf.MessageLite;
import org.apache.hadoop.thirdparty.protobuf.Parser;

/**
 * Hadoop RPC on a socket of its own. Hadoop's client puts the same messages on the wire, but
 * takes three threads for each connection.
 */
final class RpcConnection {
    private final EventLoop loop;
    private final String protocol;
    private final FramedSocket socket;
    private final ByteString clientId = ByteString.copyFrom(ClientId.getClientId());
    private final Map<Integer, FramedSocket.Listener> waiting = new HashMap<>();
    private int nextCallId;

    /** Connects as a plain user, which is how nodes and clients reach a cluster without Kerberos. */
    static RpcConnection open(EventLoop loop, int port, Class<?> protocol) throws IOException {
        var connection = new RpcConnection(loop, port, protocol, AuthProtocol.NONE);
        var user = UserInformationProto.newBuilder().setEffectiveUser(System.getProperty("user.name"));
        connection.introduce(IpcConnectionContextProto.newBuilder().setUserInfo(user));
        return connection;
    }

    /** Connects as the holder of a token, which a master must do on every cluster. */
    static RpcConnection open(EventLoop loop, int port, Class<?> protocol, TokenProto token) throws IOException {
        var connection = new RpcConnection(loop, port, protocol, AuthProtocol.SASL);
        connection.authenticate(TokenLogin.answer(connection.authenticate(TokenLogin.OPENING), token));
        connection.introduce(IpcConnectionContextProto.newBuilder());
        return connection;
    }

    private RpcConnection(EventLoop loop, int port, Class<?> protocol, AuthProtocol login) throws IOException {
        this.loop = loop;
        this.protocol = RPC.getProtocolName(protocol);
        var channel = SocketChannel.open(new InetSocketAddress("127.0.0.1", port));
        byte serviceClass = 0;
        byte[] versions = {RpcConstants.CURRENT_VERSION, serviceClass, (byte) login.callId};
        channel.write(new ByteBuffer[] {ByteBuffer.wrap(RpcConstants.HEADER.array()), ByteBuffer.wrap(versions)});
        socket = new FramedSocket(loop, channel, this::onReply);
    }

    <T extends MessageLite> void call(String method, MessageLite request, Parser<T> parser, Consumer<T> onReply) {
        var target = RequestHeaderProto.newBuilder()
                .setMethodName(method)
                .setDeclaringClassProtocolName(protocol)
                .setClientProtocolVersion(1);
        int callId = nextCallId++;
        expect(callId, parser, onReply);
        socket.send(header(callId), target.build(), request);
    }

    /** A call that returns its reply, for the steps that are not timed. */
    <T extends MessageLite> T await(String method, MessageLite request, Parser<T> parser) {
        return loop.await(done -> call(method, request, parser, done));
    }

    private RpcSaslProto authenticate(RpcSaslProto message) {
        return loop.await(done -> {
            expect(AuthProtocol.SASL.callId, RpcSaslProto.parser(), done);
            socket.send(header(AuthProtocol.SASL.callId), message);
        });
    }

    private void introduce(IpcConnectionContextProto.Builder context) {
        socket.send(
                header(RpcConstants.CONNECTION_CONTEXT_CALL_ID),
                context.setProtocol(protocol).build());
    }

    private <T extends MessageLite> void expect(int callId, Parser<T> parser, Consumer<T> onReply) {
        waiting.put(callId, frame -> onReply.accept(frame.next(parser)));
    }

    private RpcRequestHeaderProto header(int callId) {
        return RpcRequestHeaderProto.newBuilder()
                .setRpcKind(RpcKindProto.RPC_PROTOCOL_BUFFER)
                .setRpcOp(RpcRequestHeaderProto.OperationProto.RPC_FINAL_PACKET)
                .setCallId(callId)
                .setClientId(clientId)
                .build();
    }

    private void onReply(FramedSocket.Frame frame) throws IOException {
        RpcResponseHeaderProto header = frame.next(RpcResponseHeaderProto.parser());
        if (header.getStatus() != RpcResponseHeaderProto.RpcStatusProto.SUCCESS) {
            throw new IOException(header.getExceptionClassName() + ": " + header.getErrorMsg());
        }
        waiting.remove(header.getCallId()).onFrame(frame);
    }
}
