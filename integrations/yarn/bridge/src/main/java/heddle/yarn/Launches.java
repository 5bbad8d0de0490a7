package heddle.yarn;

import static heddle.yarn.Unsupported.isGiven;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.net.URISyntaxException;
import java.util.Base64;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.yarn.api.ApplicationConstants;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.ContainerRetryContext;
import org.apache.hadoop.yarn.api.records.ContainerRetryPolicy;
import org.apache.hadoop.yarn.api.records.LocalResource;
import org.apache.hadoop.yarn.api.records.LocalResourceType;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.exceptions.YarnException;

/** YARN's launch context as Heddle's launch: a script for bash, and the files beside it. */
final class Launches {
    private static final String SCRIPT = "launch_container.sh";
    private static final String CREDENTIALS = "container_tokens";

    private Launches() {}

    static Wire.Launch of(ContainerLaunchContext context, ContainerId id, NodeId node, Configuration conf)
            throws YarnException {
        ContainerRetryContext retries = context.getContainerRetryContext();
        Unsupported.refuseIf(
                retries != null && retries.getRetryPolicy() != ContainerRetryPolicy.NEVER_RETRY,
                "retrying a container on its node");
        Unsupported.refuseIf(isGiven(context.getServiceData()), "auxiliary services");
        String runtime = context.getEnvironment().getOrDefault("YARN_CONTAINER_RUNTIME_TYPE", "");
        Unsupported.refuseIf(!runtime.matches("(?i)|default"), "the container runtime \"" + runtime + "\"");
        Unsupported.warnIf(isGiven(context.getApplicationACLs()), "ACLs");

        Map<String, String> fixed = new LinkedHashMap<>();
        fixed.put("CONTAINER_ID", id.toString());
        fixed.put("NM_HOST", node.getHost());
        Map<String, Wire.File> files = new TreeMap<>();
        for (var resource : context.getLocalResources().entrySet())
            files.put(resource.getKey(), file(fetch(resource.getKey(), resource.getValue(), conf), true));
        if (context.getTokens() != null) {
            files.put(CREDENTIALS, file(Tokens.bytesOf(context.getTokens()), false));
            fixed.put(ApplicationConstants.CONTAINER_TOKEN_FILE_ENV_NAME, "$HEDDLE_DIR/" + CREDENTIALS);
        }
        // In a file, because listings show a command, and variables may hold secrets.
        String script = LaunchScript.of(context.getCommands(), context.getEnvironment(), fixed);
        files.put(SCRIPT, file(script.getBytes(UTF_8), false));
        return new Wire.Launch(List.of("bash", SCRIPT), files);
    }

    private static Wire.File file(byte[] content, boolean isExecutable) {
        return new Wire.File(Base64.getEncoder().encodeToString(content), isExecutable);
    }

    /** The machines have no Hadoop to download with, so the master reads the file and it travels in the launch. */
    private static byte[] fetch(String name, LocalResource resource, Configuration conf) throws YarnException {
        Unsupported.refuseIf(resource.getType() != LocalResourceType.FILE, "unpacking the local resource " + name);
        Unsupported.refuseIf(name.equals(SCRIPT) || name.equals(CREDENTIALS), "a local resource named " + name);
        try {
            Path path = resource.getResource().toPath();
            try (InputStream content = path.getFileSystem(conf).open(path)) {
                byte[] bytes = content.readNBytes(Wire.LAUNCH_BYTES);
                Unsupported.refuseIf(
                        bytes.length > Wire.LAUNCH_BYTES * 3 / 4,
                        "a local resource of over 192 KiB, such as " + name + "; let the command fetch it");
                return bytes;
            }
        } catch (IOException | URISyntaxException cause) {
            throw new YarnException("Cannot read the local resource " + name + ": " + cause.getMessage(), cause);
        }
    }
}
