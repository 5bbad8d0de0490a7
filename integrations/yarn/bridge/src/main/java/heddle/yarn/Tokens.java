package heddle.yarn;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Optional;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.TokenIdentifier;
import org.apache.hadoop.yarn.api.records.Token;
import org.apache.hadoop.yarn.security.ContainerTokenIdentifier;

/**
 * The tokens that Hadoop's clients insist on carrying. They hold no secret: in place of a password each has Heddle's id
 * of the application, and {@code heddle.token} is what authorises a call.
 */
final class Tokens {
    private Tokens() {}

    record Found<T>(T identifier, String app) {}

    static Token of(TokenIdentifier identifier, String app) {
        return Token.newInstance(identifier.getBytes(), identifier.getKind().toString(), app.getBytes(UTF_8), "");
    }

    /** Finds the user's token of the same kind as {@code blank}, and reads it into that. */
    static <T extends TokenIdentifier> Optional<Found<T>> find(UserGroupInformation user, T blank) throws IOException {
        for (var token : user.getTokens()) {
            String app = new String(token.getPassword(), UTF_8);
            if (token.getKind().equals(blank.getKind()) && app.matches("app-\\d+"))
                return Optional.of(new Found<>(read(token.getIdentifier(), blank), app));
        }
        return Optional.empty();
    }

    static ContainerTokenIdentifier containerOf(Token token) throws IOException {
        return read(bytesOf(token.getIdentifier()), new ContainerTokenIdentifier());
    }

    static byte[] bytesOf(ByteBuffer buffer) {
        byte[] bytes = new byte[buffer.remaining()];
        buffer.duplicate().get(bytes);
        return bytes;
    }

    private static <T extends TokenIdentifier> T read(byte[] bytes, T blank) throws IOException {
        blank.readFields(new DataInputStream(new ByteArrayInputStream(bytes)));
        return blank;
    }
}
