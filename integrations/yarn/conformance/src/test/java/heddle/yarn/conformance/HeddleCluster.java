package heddle.yarn.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/** A real {@code heddle dev} and real agents, each in a process of its own. */
final class HeddleCluster implements Cluster {
    static final Path CHECKOUT = Path.of("../../..").toAbsolutePath().normalize();
    private static final HttpClient HTTP =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    private final Path directory = Loopback.newDirectory();
    private final int port = Loopback.freePort();
    private final Map<String, Process> agents = new HashMap<>();
    private final YarnClient admin = YarnClient.createYarnClient();
    private Process server;
    private String rootToken = "";
    private String tenantToken;

    HeddleCluster() throws Exception {
        try {
            startServer();
            rootToken = Files.readString(directory.resolve("dev/secret")).strip();
            configure("");
            tenantToken = call("POST", "/tokens", "{'role': 'tenant', 'tenant': 'default'}")
                    .get("token")
                    .getAsString();
            Configuration conf = conf();
            conf.set("heddle.token", rootToken);
            admin.init(conf);
            admin.start();
            startAgent("a", 8 * GB);
            startAgent("b", 8 * GB);
            startAgent("c", 2 * GB, "--label", "partition=fast");
            for (Process agent : agents.values()) awaitReady(agent);
        } catch (Exception | AssertionError failure) {
            close();
            throw failure;
        }
    }

    private void startServer() throws Exception {
        server = heddle(List.of("dev", "--no-agent", "--port", String.valueOf(port), "--data", "dev"));
        awaitReady(server);
    }

    private Process startAgent(String node, int memoryMb, String... more) throws IOException {
        List<String> arguments = new ArrayList<>(List.of(
                "agent",
                "--name",
                host(node),
                "--address",
                Loopback.ADDRESS,
                "--data",
                node,
                "--driver",
                "process",
                "--tenant",
                "default",
                "--cpu",
                String.valueOf(CORES),
                "--memory",
                memoryMb + "Mi",
                "--gpus",
                "0"));
        arguments.addAll(List.of(more));
        agents.put(node, heddle(arguments));
        return agents.get(node);
    }

    private Process heddle(List<String> arguments) throws IOException {
        ProcessBuilder builder =
                new ProcessBuilder(CHECKOUT.resolve("scripts/launch").toString(), "heddle");
        builder.command().addAll(arguments);
        builder.environment().keySet().removeIf(name -> name.startsWith("HEDDLE_"));
        builder.environment()
                .putAll(Map.of(
                        "HEDDLE_URL",
                        url(),
                        "HEDDLE_TOKEN",
                        rootToken,
                        "INIT_CWD",
                        directory.toString(),
                        "XDG_CONFIG_HOME",
                        directory.toString()));
        return builder.redirectError(ProcessBuilder.Redirect.appendTo(new File("target/heddle.log")))
                .start();
    }

    /** Both commands print their first line when they are ready. */
    private static void awaitReady(Process process) throws Exception {
        Await.until(() -> process.getInputStream().available() > 0 || !process.isAlive());
        assertThat(process.isAlive()).as("heddle runs; see target/heddle.log").isTrue();
    }

    String url() {
        return "http://" + Loopback.ADDRESS + ":" + port;
    }

    String token() {
        return tenantToken;
    }

    /** {@code policy} holds fields to add to the configuration's. */
    void configure(String policy) throws Exception {
        call(
                "PUT",
                "/config",
                "{'tenants': {'default': {'queues': {'default': {}, 'small': {'max': {'memory': '4Gi'}}}}}, 'policy': {"
                        + policy + "}}");
    }

    /** As the root. The body may have single quotes. */
    JsonObject call(String method, String path, String body) throws Exception {
        return JsonParser.parseString(text(method, path, body)).getAsJsonObject();
    }

    String output(Container container, String stream) throws Exception {
        return text("GET", "/containers/c-" + container.getId().getContainerId() + "/logs?stream=" + stream, "");
    }

    private String text(String method, String path, String body) throws Exception {
        HttpRequest request = HttpRequest.newBuilder(URI.create(url() + "/v1/clusters/default" + path))
                .header("Authorization", "Bearer " + rootToken)
                .method(method, HttpRequest.BodyPublishers.ofString(body.replace('\'', '"')))
                .build();
        HttpResponse<String> response = HTTP.send(request, HttpResponse.BodyHandlers.ofString());
        assertThat(response.statusCode()).as(response.body()).isLessThan(300);
        return response.body();
    }

    @Override
    public Configuration conf() {
        Configuration conf = new YarnConfiguration();
        conf.set(YarnConfiguration.IPC_RPC_IMPL, "heddle.yarn.HeddleRpc");
        conf.set("heddle.url", url());
        conf.set("heddle.token", tenantToken);
        conf.set("heddle.cluster", "default");
        conf.setLong(YarnConfiguration.RESOURCEMANAGER_CONNECT_MAX_WAIT_MS, 60_000);
        return conf;
    }

    @Override
    public <T> T either(T onYarn, T onHeddle) {
        return onHeddle;
    }

    @Override
    public YarnClient admin() {
        return admin;
    }

    @Override
    public void settle() {
        // Heddle schedules within the call that gives it cause to.
    }

    @Override
    public void resize(String node, int memoryMb, int timeoutMs) throws Exception {
        String deadline = timeoutMs < 0 ? "" : ", 'deadlineMs': " + timeoutMs;
        call(
                "PUT",
                "/nodes/" + host(node) + "/capacity",
                "{'resources': {'memoryMiB': " + memoryMb + "}" + deadline + "}");
    }

    @Override
    public void addNode(String node, int memoryMb) throws Exception {
        awaitReady(startAgent(node, memoryMb));
    }

    @Override
    public void drain(String node) throws Exception {
        call("PUT", "/nodes/" + host(node) + "/drain", "{}");
    }

    @Override
    public void lose(String node) throws Exception {
        call("DELETE", "/nodes/" + host(node), "");
        Process agent = agents.remove(node);
        Await.until(() -> !agent.isAlive());
    }

    @Override
    public void expireGrantsSoon(boolean isOn) throws Exception {
        configure(isOn ? "'startTimeout': '500ms'" : "");
    }

    @Override
    public void restart() throws Exception {
        stop(List.of(server.toHandle()));
        startServer();
    }

    @Override
    public void close() throws IOException {
        admin.stop();
        // An agent leaves its keeper, and any container of a test that failed, running.
        stop(agents.values().stream()
                .flatMap(agent -> Stream.concat(agent.descendants(), Stream.of(agent.toHandle())))
                .toList());
        if (server != null) stop(List.of(server.toHandle()));
        Loopback.remove(directory);
    }

    private static void stop(List<ProcessHandle> processes) {
        processes.forEach(ProcessHandle::destroy);
        for (ProcessHandle process : processes)
            process.onExit()
                    .completeOnTimeout(process, 10, TimeUnit.SECONDS)
                    .join()
                    .destroyForcibly();
    }
}
