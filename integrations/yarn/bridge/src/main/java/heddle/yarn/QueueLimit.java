package heddle.yarn;

import java.io.IOException;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.util.resource.Resources;

/** The largest guaranteed container that a queue's {@code max}, and those above it, allow. */
final class QueueLimit {
    private final Connection heddle;
    private final String path;
    private Resource largest;

    QueueLimit(Connection heddle, Wire.App app) throws Refusal, IOException {
        this.heddle = heddle;
        this.path = app.tenant() + "/" + app.queue() + "/";
        this.largest = read();
    }

    static Resource none() {
        return Sizes.limitOf(new Wire.Size(null, null, null, null));
    }

    Resource largest() {
        return Resources.clone(largest);
    }

    /** The limit may have been raised since it was read, so a size is refused only on a fresh reading. */
    boolean allows(Resource size) throws Refusal, IOException {
        if (Sizes.isNegative(size)) return false;
        if (!Resources.fitsIn(size, largest)) largest = read();
        return Resources.fitsIn(size, largest);
    }

    private Resource read() throws Refusal, IOException {
        return heddle.list("/queues", Wire.Queue.class).stream()
                .filter(queue -> path.startsWith(queue.path() + "/"))
                .map(queue -> Sizes.limitOf(queue.max()))
                .reduce(none(), Resources::componentwiseMin);
    }
}
