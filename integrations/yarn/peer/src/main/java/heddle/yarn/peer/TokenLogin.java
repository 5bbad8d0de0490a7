package heddle.yarn.peer;

import java.util.Base64;
import java.util.Map;
import javax.security.auth.callback.Callback;
import javax.security.auth.callback.NameCallback;
import javax.security.auth.callback.PasswordCallback;
import javax.security.sasl.RealmCallback;
import javax.security.sasl.Sasl;
import javax.security.sasl.SaslException;
import org.apache.hadoop.ipc.protobuf.RpcHeaderProtos.RpcSaslProto;
import org.apache.hadoop.ipc.protobuf.RpcHeaderProtos.RpcSaslProto.SaslAuth;
import org.apache.hadoop.ipc.protobuf.RpcHeaderProtos.RpcSaslProto.SaslState;
import org.apache.hadoop.security.proto.SecurityProtos.TokenProto;
import org.apache.hadoop.thirdparty.protobuf.ByteString;

/** The client's two messages in the SASL exchange that proves it holds a token. */
final class TokenLogin {
    static final RpcSaslProto OPENING =
            RpcSaslProto.newBuilder().setState(SaslState.NEGOTIATE).build();

    private TokenLogin() {}

    static RpcSaslProto answer(RpcSaslProto offers, TokenProto token) throws SaslException {
        SaslAuth offer = offers.getAuthsList().stream()
                .filter(auth -> auth.getMethod().equals("TOKEN"))
                .findAny()
                .orElseThrow();
        String[] mechanisms = {offer.getMechanism()};
        byte[] proof = Sasl.createSaslClient(
                        mechanisms, null, offer.getProtocol(), offer.getServerId(), Map.of(), all -> fill(all, token))
                .evaluateChallenge(offer.getChallenge().toByteArray());
        return RpcSaslProto.newBuilder()
                .setState(SaslState.INITIATE)
                .addAuths(offer.toBuilder().clearChallenge())
                .setToken(ByteString.copyFrom(proof))
                .build();
    }

    private static void fill(Callback[] questions, TokenProto token) {
        for (Callback question : questions) {
            if (question instanceof NameCallback name) name.setName(base64(token.getIdentifier()));
            if (question instanceof PasswordCallback secret)
                secret.setPassword(base64(token.getPassword()).toCharArray());
            if (question instanceof RealmCallback realm) realm.setText(realm.getDefaultText());
        }
    }

    private static String base64(ByteString bytes) {
        return Base64.getEncoder().encodeToString(bytes.toByteArray());
    }
}
