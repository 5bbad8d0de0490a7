package heddle.yarn;

import com.google.gson.Gson;
import java.util.List;
import java.util.Map;

/** The parts of Heddle's JSON that the bridge uses. {@code src/protocol/schemas} defines them; absent means null. */
final class Wire {
    static final Gson JSON = new Gson();

    static final int EVENTS_PER_REPLY = 2_000;
    static final int CONTAINERS_PER_ASK = 1_000_000;
    static final int ITEMS_PER_LIST = 10_000;
    static final int REQUEST_BYTES = 1024 * 1024;
    static final int LAUNCH_BYTES = 256 * 1024;
    static final int MESSAGE_CHARS = 1_000;
    static final int APP_NAME_CHARS = 200;
    static final int MAX_PRIORITY = 1_000_000;

    private Wire() {}

    record Problem(String code, String detail) {}

    record Page<T>(List<T> items, String next) {}

    /** In a queue's {@code max}, any of these may be absent. */
    record Size(Long cpuMillis, Long memoryMiB, Long gpus, Map<String, Long> extra) {}

    record Totals(NodeCounts nodes) {}

    record NodeCounts(int ready, int draining, int unreachable, int lost) {}

    record Queue(String path, Size max) {}

    record Node(
            String name,
            String address,
            String state,
            Map<String, String> labels,
            Size capacity,
            Size guaranteed,
            int containers) {}

    record Submission(String name, String tenant, String queue, int priority) {}

    record App(
            String id,
            String name,
            String tenant,
            String queue,
            int priority,
            String state,
            String message,
            long submittedAt,
            long finishedAt,
            int attempt,
            long cursor,
            Size resources,
            List<AskState> asks) {}

    record AskState(String name, int expired) {}

    record Registration(int attempt, String token, long cursor, List<AskState> asks) {}

    record Finish(String state, String message) {}

    record Placement(
            Map<String, String> labels, List<String> nodes, List<String> preferNodes, List<String> avoidNodes) {}

    record Ask(String name, int count, Size resources, String execution, Integer priority, Placement placement) {
        /** A total of zero ends the waiting whatever has been granted, and is never refused for its size. */
        static Ask cancelling(String name) {
            return new Ask(name, 0, null, null, null, null);
        }
    }

    record Update(String container, Size resources, String execution, String ref) {}

    record File(String base64, boolean executable) {}

    record Launch(List<String> command, Map<String, File> files) {}

    record Start(String container, Launch launch) {}

    record Outcome(String reason, Integer exitCode, String signal, String message) {}

    record Container(
            String id,
            String app,
            String ask,
            String node,
            String address,
            String state,
            String execution,
            Size resources,
            int version,
            Update pendingUpdate,
            long allocatedAt,
            long startedAt,
            long finishedAt,
            Long deadlineAt,
            Outcome outcome) {
        long serial() {
            return Long.parseLong(id.substring("c-".length()));
        }

        boolean isFinished() {
            return state.equals("finished");
        }
    }

    record Event(
            long cursor,
            String type,
            Container container,
            Update update,
            String code,
            String field,
            String item,
            String ref,
            String ask,
            String node,
            String state,
            String message) {}

    record Reply(long cursor, List<Event> events, Size headroom, String token) {}
}
