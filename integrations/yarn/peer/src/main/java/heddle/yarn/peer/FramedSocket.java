package heddle.yarn.peer;

import java.io.EOFException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.SocketChannel;
import java.util.ArrayDeque;
import java.util.Queue;
import org.apache.hadoop.thirdparty.protobuf.CodedInputStream;
import org.apache.hadoop.thirdparty.protobuf.CodedOutputStream;
import org.apache.hadoop.thirdparty.protobuf.ExtensionRegistryLite;
import org.apache.hadoop.thirdparty.protobuf.MessageLite;
import org.apache.hadoop.thirdparty.protobuf.Parser;

/** Either end of a Hadoop RPC socket. A frame is its length, then its messages, each behind its own length. */
final class FramedSocket {
    record Frame(CodedInputStream bytes) {
        <T extends MessageLite> T next(Parser<T> parser) throws IOException {
            return bytes.readMessage(parser, ExtensionRegistryLite.getEmptyRegistry());
        }
    }

    interface Listener {
        void onFrame(Frame frame) throws IOException;
    }

    private final SocketChannel channel;
    private final SelectionKey key;
    private final Listener listener;
    private final Queue<ByteBuffer> unsent = new ArrayDeque<>();
    private ByteBuffer received = ByteBuffer.allocate(16_384);

    FramedSocket(EventLoop loop, SocketChannel channel, Listener listener) throws IOException {
        this.channel = channel.setOption(StandardSocketOptions.TCP_NODELAY, true);
        this.listener = listener;
        key = loop.watch(channel, SelectionKey.OP_READ, this::onReady);
    }

    void send(MessageLite... messages) {
        int length = 0;
        for (MessageLite message : messages) length += CodedOutputStream.computeMessageSizeNoTag(message);
        ByteBuffer frame = ByteBuffer.allocate(Integer.BYTES + length).putInt(0, length);
        var body = CodedOutputStream.newInstance(frame.array(), Integer.BYTES, length);
        try {
            for (MessageLite message : messages) body.writeMessageNoTag(message);
            unsent.add(frame);
            if (unsent.size() == 1) flush();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    private void onReady() throws IOException {
        if (key.isWritable()) flush();
        if (key.isReadable()) receive();
    }

    private void flush() throws IOException {
        while (!unsent.isEmpty()) {
            channel.write(unsent.element());
            if (unsent.element().hasRemaining()) break;
            unsent.remove();
        }
        key.interestOps(SelectionKey.OP_READ | (unsent.isEmpty() ? 0 : SelectionKey.OP_WRITE));
    }

    private void receive() throws IOException {
        if (!received.hasRemaining())
            received = ByteBuffer.allocate(4 * received.capacity()).put(received.flip());
        if (channel.read(received) < 0) throw new EOFException(channel.getRemoteAddress() + " hung up");
        received.flip();
        while (holdsFrame()) {
            int length = received.getInt();
            listener.onFrame(new Frame(CodedInputStream.newInstance(received.array(), received.position(), length)));
            received.position(received.position() + length);
        }
        received.compact();
    }

    private boolean holdsFrame() {
        int bodyBytes = received.remaining() - Integer.BYTES;
        return bodyBytes >= 0 && bodyBytes >= received.getInt(received.position());
    }
}
