package heddle.yarn;

import java.io.Closeable;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.net.InetSocketAddress;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.ipc.Server;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.SecretManager;
import org.apache.hadoop.security.token.TokenIdentifier;
import org.apache.hadoop.yarn.api.ApplicationClientProtocol;
import org.apache.hadoop.yarn.api.ApplicationMasterProtocol;
import org.apache.hadoop.yarn.api.ContainerManagementProtocol;
import org.apache.hadoop.yarn.exceptions.YarnRuntimeException;
import org.apache.hadoop.yarn.ipc.YarnRPC;

/**
 * Makes Hadoop's YARN clients talk to Heddle. Name this class in {@code yarn.ipc.rpc.class}, and give {@code
 * heddle.url} and {@code heddle.token}.
 */
public final class HeddleRpc extends YarnRPC {
    /** The address, of a ResourceManager or a NodeManager, has no use: every call goes to Heddle's one URL. */
    @Override
    @SuppressWarnings("rawtypes")
    public Object getProxy(Class protocol, InetSocketAddress address, Configuration conf) {
        try {
            return expose(protocol, translatorOf(protocol, conf));
        } catch (IOException cause) {
            throw new YarnRuntimeException(cause);
        }
    }

    @Override
    public void stopProxy(Object proxy, Configuration conf) {
        // A proxy owns no thread and no connection.
    }

    @Override
    @SuppressWarnings("rawtypes")
    public Server getServer(
            Class protocol,
            Object instance,
            InetSocketAddress address,
            Configuration conf,
            SecretManager<? extends TokenIdentifier> secrets,
            int handlers,
            String portRange) {
        throw new YarnRuntimeException("The Heddle bridge does not support serving " + protocol.getSimpleName()
                + "; give a server a configuration without yarn.ipc.rpc.class");
    }

    private static Object translatorOf(Class<?> protocol, Configuration conf) throws IOException {
        UserGroupInformation user = UserGroupInformation.getCurrentUser();
        if (protocol == ApplicationClientProtocol.class) return new ClientCalls(Connection.from(conf), conf);
        if (protocol == ApplicationMasterProtocol.class) return new MasterCalls(Connection.from(conf), user);
        if (protocol == ContainerManagementProtocol.class) return new NodeCalls(Connection.from(conf), user, conf);
        throw new YarnRuntimeException("The Heddle bridge does not support " + protocol.getSimpleName());
    }

    /** A translator has only the protocol's methods that Heddle can serve. Each of the others says so when called. */
    private static Object expose(Class<?> protocol, Object translator) {
        Class<?>[] interfaces = {protocol, Closeable.class};
        return Proxy.newProxyInstance(protocol.getClassLoader(), interfaces, (proxy, method, arguments) -> {
            if (method.getDeclaringClass() == Closeable.class) return null;
            try {
                return translator
                        .getClass()
                        .getMethod(method.getName(), method.getParameterTypes())
                        .invoke(translator, arguments);
            } catch (NoSuchMethodException absent) {
                throw Unsupported.refusal(method.getName());
            } catch (InvocationTargetException failure) {
                throw failure.getCause();
            }
        });
    }
}
