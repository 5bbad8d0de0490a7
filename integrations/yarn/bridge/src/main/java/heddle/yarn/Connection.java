package heddle.yarn;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.JsonParseException;
import com.google.gson.reflect.TypeToken;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.YarnRuntimeException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Calls to one Heddle cluster, sent again through an outage. Every call of Heddle's is safe to repeat. */
final class Connection {
    private static final Logger LOG = LoggerFactory.getLogger(Connection.class);
    private static final Duration ANSWER_TIME = Duration.ofSeconds(30);
    private static final long FIRST_PAUSE_MS = 100;
    private static final long LONGEST_PAUSE_MS = 5_000;
    private static final Set<String> LASTING = Set.of("not-configured", "limit-reached");
    private static final HttpClient HTTP = HttpClient.newBuilder()
            .version(HttpClient.Version.HTTP_1_1)
            .connectTimeout(ANSWER_TIME)
            .build();

    /** A class of its own, because Hadoop's clients would retry a plain {@code IOException} for as long again. */
    static final class Outage extends IOException {
        private static final long serialVersionUID = 1;

        Outage(String message) {
            super(message);
        }
    }

    /** If the call was repeated, an earlier copy of it may have had its effect. */
    record Answer<T>(T value, boolean wasRepeated) {}

    private final String base;
    private final String token;
    private final long patienceMs;

    private Connection(String base, String token, long patienceMs) {
        this.base = base;
        this.token = token;
        this.patienceMs = patienceMs;
    }

    static Connection from(Configuration conf) throws IOException {
        String url =
                setting(conf.get("heddle.url"), "HEDDLE_URL").orElseThrow(() -> missing("heddle.url", "HEDDLE_URL"));
        if (!url.matches("(?i)https?://[^\\s/?#]+[^\\s?#]*"))
            throw new YarnRuntimeException(
                    "heddle.url is \"" + url + "\", which is not a server's URL: start it with https:// or http://");
        char[] password = conf.getPassword("heddle.token");
        String token = setting(password == null ? null : new String(password), "HEDDLE_TOKEN")
                .orElseThrow(() -> missing("heddle.token", "HEDDLE_TOKEN"));
        // The HTTP client's own complaint would quote the token.
        if (!token.matches("[ -~]+")) throw new YarnRuntimeException("heddle.token must be one line of ASCII text");
        String cluster = setting(conf.get("heddle.cluster"), "HEDDLE_CLUSTER").orElse("default");
        long patienceMs = conf.getLong(
                YarnConfiguration.RESOURCEMANAGER_CONNECT_MAX_WAIT_MS,
                YarnConfiguration.DEFAULT_RESOURCEMANAGER_CONNECT_MAX_WAIT_MS);
        String base = url.replaceFirst("/+$", "") + "/v1/clusters/" + URLEncoder.encode(cluster, UTF_8);
        return new Connection(base, token, patienceMs < 0 ? Long.MAX_VALUE : patienceMs);
    }

    private static Optional<String> setting(String configured, String variable) {
        return Stream.of(configured, System.getenv(variable))
                .filter(Unsupported::isGiven)
                .map(String::strip)
                .findFirst();
    }

    private static YarnRuntimeException missing(String key, String variable) {
        return new YarnRuntimeException(
                "Set " + key + " in Hadoop's configuration, or " + variable + " in the environment");
    }

    Connection withToken(String other) {
        return new Connection(base, other, patienceMs);
    }

    <T> T get(String path, Class<T> reply) throws Refusal, IOException {
        return send(request(path), TypeToken.get(reply)).value();
    }

    /** Gives items to {@code visit} for as long as it answers true. {@code path} may have a query. */
    @SuppressWarnings("unchecked")
    <T> void scan(String path, Class<T> item, Predicate<T> visit) throws Refusal, IOException {
        var type = (TypeToken<Wire.Page<T>>) TypeToken.getParameterized(Wire.Page.class, item);
        for (String at = path; ; ) {
            Wire.Page<T> page = send(request(at), type).value();
            if (!page.items().stream().allMatch(visit) || page.next() == null) return;
            at = path + (path.contains("?") ? "&" : "?") + "cursor=" + URLEncoder.encode(page.next(), UTF_8);
        }
    }

    <T> List<T> list(String path, Class<T> item) throws Refusal, IOException {
        List<T> items = new ArrayList<>();
        scan(path, item, items::add);
        return items;
    }

    <T> Answer<T> post(String path, Object body, Class<T> reply) throws Refusal, IOException {
        return send(posting(path, body), TypeToken.get(reply));
    }

    <T> T create(String path, Object body, String key, Class<T> reply) throws Refusal, IOException {
        return send(posting(path, body).header("Idempotency-Key", key), TypeToken.get(reply))
                .value();
    }

    private HttpRequest.Builder request(String path) {
        return HttpRequest.newBuilder(URI.create(base + path))
                .timeout(ANSWER_TIME)
                .header("Authorization", "Bearer " + token);
    }

    private HttpRequest.Builder posting(String path, Object body) {
        return request(path)
                .header("Content-Type", "application/json")
                .POST(HttpRequest.BodyPublishers.ofString(Wire.JSON.toJson(body)));
    }

    private <T> Answer<T> send(HttpRequest.Builder request, TypeToken<T> reply) throws Refusal, IOException {
        try {
            return sendUntilAnswered(request.build(), reply);
        } catch (InterruptedException interruption) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("Interrupted during a call to Heddle");
        } catch (JsonParseException garbled) {
            throw new Outage(base + " did not answer as Heddle does; check heddle.url. " + garbled.getMessage());
        }
    }

    private <T> Answer<T> sendUntilAnswered(HttpRequest request, TypeToken<T> reply)
            throws Refusal, Outage, InterruptedException {
        long startNs = System.nanoTime();
        for (int failures = 0; ; failures++) {
            long pauseMs = Math.min(FIRST_PAUSE_MS << Math.min(failures, 10), LONGEST_PAUSE_MS);
            // So that the masters of one cluster do not all return at the same instant.
            pauseMs = ThreadLocalRandom.current().nextLong(pauseMs / 2, pauseMs);
            String trouble;
            try {
                HttpResponse<String> response = HTTP.send(request, HttpResponse.BodyHandlers.ofString());
                if (response.statusCode() / 100 == 2)
                    return new Answer<>(Wire.JSON.fromJson(response.body(), reply), failures > 0);
                trouble = passingTrouble(response);
                pauseMs = Math.max(pauseMs, retryAfterMs(response));
            } catch (IOException failure) {
                trouble = failure.toString();
            }
            long waitedMs = TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - startNs);
            if (waitedMs + pauseMs > patienceMs)
                throw new Outage("Gave up on Heddle at " + base + " after " + waitedMs + " ms: " + trouble);
            LOG.warn("Heddle at {} is not available, so trying again in {} ms: {}", base, pauseMs, trouble);
            Thread.sleep(pauseMs);
        }
    }

    /** Describes an error that waiting may cure, and throws any other. */
    private String passingTrouble(HttpResponse<String> response) throws Refusal {
        int status = response.statusCode();
        boolean mayPass = status == 429 || status > 500;
        if (!response.headers().firstValue("Content-Type").orElse("").startsWith("application/problem+json")) {
            if (mayPass || status == 500) return "HTTP " + status;
            throw new Refusal("HTTP " + status, base + " did not answer as Heddle does; check heddle.url");
        }
        Wire.Problem problem = Wire.JSON.fromJson(response.body(), Wire.Problem.class);
        if (mayPass && !LASTING.contains(problem.code())) return problem.detail();
        throw new Refusal(problem.code(), problem.detail());
    }

    private static long retryAfterMs(HttpResponse<?> response) {
        return response.headers()
                .firstValue("Retry-After")
                .filter(seconds -> seconds.matches("\\d{1,9}"))
                .map(seconds -> Long.parseLong(seconds) * 1000)
                .orElse(0L);
    }
}
