package heddle.yarn;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.yarn.api.records.Resource;

/** One attempt's numbered calls to {@code allocate}, and its place in the application's events. */
final class Attempt {
    /** Leaves room for the fields around the items. */
    private static final int ITEM_BYTES_PER_CALL = Wire.REQUEST_BYTES - 1024;

    interface Listener {
        void onEvent(Wire.Event event);

        /** Events were lost. {@code container} is one of all that the application has had, as it is now. */
        void onListed(Wire.Container container);

        /** After the last of those. */
        void onListed(Wire.App app);
    }

    private static final class Call {
        final Map<String, List<Object>> items = new HashMap<>();
        final List<Runnable> onApplied = new ArrayList<>();
        int bytes;

        boolean hasRoomFor(int moreBytes) {
            return bytes + moreBytes <= ITEM_BYTES_PER_CALL && onApplied.size() < Wire.ITEMS_PER_LIST;
        }
    }

    private final String app;
    private Connection heddle;
    /** After a failure, the first of these may have been applied, and only the very same call can find out. */
    private final Deque<Call> unanswered = new ArrayDeque<>();

    private boolean isCutShort;
    private long nextSeq = 1;
    private long read;
    private long acknowledged;
    private Resource headroom = Resource.newInstance(0, 0);

    Attempt(Connection heddle, String app, Wire.Registration registration) {
        this.heddle = heddle.withToken(registration.token());
        this.app = app;
        this.read = registration.cursor();
        this.acknowledged = registration.cursor();
    }

    Resource headroom() {
        return headroom;
    }

    long read() {
        return read;
    }

    /** A later attempt will not be told again of the events up to this cursor. */
    void acknowledge(long cursor) {
        acknowledged = Math.max(acknowledged, cursor);
    }

    boolean hasUnanswered() {
        return !unanswered.isEmpty();
    }

    /** The last exchange failed, so there may be a call to repeat, or grants that have not been read. */
    boolean isCutShort() {
        return isCutShort;
    }

    /** Only after {@link #exchange} has dealt with whatever an earlier one left unanswered. */
    void add(String field, Object item, Runnable onApplied) {
        int bytes = Wire.JSON.toJson(item).getBytes(UTF_8).length + 1;
        if (unanswered.isEmpty() || !unanswered.getLast().hasRoomFor(bytes)) unanswered.add(new Call());
        Call call = unanswered.getLast();
        call.items.computeIfAbsent(field, unused -> new ArrayList<>()).add(item);
        call.onApplied.add(onApplied);
        call.bytes += bytes;
    }

    /** Sends what was added, or else a heartbeat, and reads every event that there is. */
    void exchange(Listener listener) throws Refusal, IOException {
        isCutShort = true;
        try {
            Wire.Reply reply;
            do reply = sendNext();
            while (hasUnanswered());
            deliver(reply, listener);
            // Unlike `allocate`, this route reads on without acknowledging.
            while (reply.events().size() == Wire.EVENTS_PER_REPLY) {
                reply = heddle.get("/apps/" + app + "/events?after=" + read, Wire.Reply.class);
                deliver(reply, listener);
            }
        } catch (Refusal refusal) {
            if (!refusal.is("cursor-expired")) throw refusal;
            recover(listener);
            if (hasUnanswered()) exchange(listener);
        }
        isCutShort = false;
    }

    void finish(Wire.Finish finish) throws Refusal, IOException {
        heddle.post("/apps/" + app + "/finish", finish, Wire.App.class);
    }

    private Wire.Reply sendNext() throws Refusal, IOException {
        Map<String, Object> body = new HashMap<>(Map.of("after", acknowledged));
        if (hasUnanswered()) {
            body.putAll(unanswered.getFirst().items);
            body.put("seq", nextSeq);
        }
        try {
            Wire.Reply reply = heddle.post("/apps/" + app + "/allocate", body, Wire.Reply.class)
                    .value();
            noteApplied();
            if (reply.token() != null) heddle = heddle.withToken(reply.token());
            headroom = Sizes.toYarn(reply.headroom());
            return reply;
        } catch (Refusal refusal) {
            if (refusal.is("cursor-expired")) noteApplied();
            if (refusal.is("invalid-request", "too-large")) unanswered.clear();
            throw refusal;
        }
    }

    private void noteApplied() {
        if (!hasUnanswered()) return;
        unanswered.remove().onApplied.forEach(Runnable::run);
        nextSeq++;
    }

    private void deliver(Wire.Reply reply, Listener listener) {
        for (Wire.Event event : reply.events()) if (event.cursor() > read) listener.onEvent(event);
        read = Math.max(read, reply.cursor());
    }

    /** The cursor is read first, so that nothing falls between the listing and the events that follow. */
    private void recover(Listener listener) throws Refusal, IOException {
        Wire.App state = heddle.get("/apps/" + app, Wire.App.class);
        heddle.scan("/containers?app=" + app, Wire.Container.class, container -> {
            listener.onListed(container);
            return true;
        });
        listener.onListed(state);
        read = state.cursor();
        acknowledge(read);
    }
}
