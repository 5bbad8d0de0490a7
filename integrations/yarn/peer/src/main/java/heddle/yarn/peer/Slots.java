package heddle.yarn.peer;

import org.apache.hadoop.yarn.proto.YarnProtos.ResourceProto;

/** A slot is 1 CPU and 1 GiB. */
final class Slots {
    private Slots() {}

    static ResourceProto of(int count) {
        return ResourceProto.newBuilder()
                .setVirtualCores(count)
                .setMemory(1024L * count)
                .build();
    }

    /** Looks at memory alone, as the Capacity Scheduler does by default. */
    static void require(int count, ResourceProto size) {
        if (size.getMemory() != 1024L * count) {
            throw new IllegalStateException("expected " + count + " slots, and got " + size);
        }
    }
}
