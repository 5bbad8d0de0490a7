package heddle.yarn.conformance;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.hadoop.conf.Configuration;

/** Stands between the bridge and Heddle, and spoils the answers that a test chooses. */
final class Relay implements AutoCloseable {
    private static final HttpClient HTTP =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    record Call(String path, String token, String body, long atNs) {}

    /** Without a status, the connection is closed and nothing is answered. */
    record Answer(int status, String body, Map<String, String> headers) {
        static final Answer LOST = new Answer(0, "", Map.of());

        static Answer problem(int status, String code) {
            return new Answer(
                    status,
                    "{\"code\": \"" + code + "\", \"detail\": \"made up\"}",
                    Map.of("Content-Type", "application/problem+json", "Retry-After", "1"));
        }
    }

    /** {@code heddle} passes the call on, so a fault can come before or after its effect. */
    interface Fault {
        Answer answer(Callable<Answer> heddle) throws Exception;
    }

    private record Rule(String text, Fault fault) {}

    final List<Call> calls = new CopyOnWriteArrayList<>();
    private final List<Rule> rules = new CopyOnWriteArrayList<>();
    private final HeddleCluster cluster;
    private final HttpServer server = HttpServer.create(new InetSocketAddress(Loopback.ADDRESS, 0), 0);

    Relay(HeddleCluster cluster) throws IOException {
        this.cluster = cluster;
        server.createContext("/", this::serve);
        server.start();
    }

    Configuration conf() {
        Configuration conf = cluster.conf();
        conf.set(
                "heddle.url",
                "http://" + Loopback.ADDRESS + ":" + server.getAddress().getPort());
        return conf;
    }

    /** For the next call that has this text in its path or its body. */
    void once(String text, Fault fault) {
        rules.add(new Rule(text, fault));
    }

    void loseAnswer(String text) {
        once(text, heddle -> {
            heddle.call();
            return Answer.LOST;
        });
    }

    private void serve(HttpExchange exchange) throws IOException {
        try (exchange) {
            Call call = new Call(
                    exchange.getRequestURI().toString(),
                    exchange.getRequestHeaders().getFirst("Authorization"),
                    new String(exchange.getRequestBody().readAllBytes(), UTF_8),
                    System.nanoTime());
            calls.add(call);
            Optional<Rule> rule = rules.stream()
                    .filter(each -> (call.path() + call.body()).contains(each.text()))
                    .findFirst();
            rule.ifPresent(rules::remove);
            Answer answer = rule.map(Rule::fault).orElse(Callable::call).answer(() -> forward(exchange, call));
            if (answer == Answer.LOST) return;
            answer.headers().forEach(exchange.getResponseHeaders()::set);
            exchange.sendResponseHeaders(answer.status(), 0);
            exchange.getResponseBody().write(answer.body().getBytes(UTF_8));
        } catch (Exception failure) {
            throw new IOException(failure);
        }
    }

    private Answer forward(HttpExchange exchange, Call call) throws Exception {
        HttpRequest.Builder request = HttpRequest.newBuilder(URI.create(cluster.url() + call.path()))
                .header("Authorization", call.token())
                .method(exchange.getRequestMethod(), HttpRequest.BodyPublishers.ofString(call.body()));
        Optional.ofNullable(exchange.getRequestHeaders().getFirst("Idempotency-Key"))
                .ifPresent(key -> request.header("Idempotency-Key", key));
        HttpResponse<String> response = HTTP.send(request.build(), HttpResponse.BodyHandlers.ofString());
        return new Answer(
                response.statusCode(),
                response.body(),
                Map.of(
                        "Content-Type",
                        response.headers().firstValue("Content-Type").orElseThrow()));
    }

    @Override
    public void close() {
        server.stop(0);
        assertThat(rules).as("faults that no call met").isEmpty();
    }
}
