package heddle.yarn;

import java.util.Arrays;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import org.apache.hadoop.yarn.api.records.ExecutionType;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceInformation;

/** YARN's resources and Heddle's: a virtual core is a CPU, and any type but memory and GPUs is an {@code extra}. */
final class Sizes {
    private static final long MILLIS_PER_CPU = 1000;

    private Sizes() {}

    static Wire.Size toHeddle(Resource resource) {
        long gpus = 0;
        Map<String, Long> extra = new TreeMap<>();
        for (ResourceInformation type : resource.getResources()) {
            switch (type.getName()) {
                case ResourceInformation.MEMORY_URI, ResourceInformation.VCORES_URI -> {}
                case ResourceInformation.GPU_URI -> gpus = type.getValue();
                default -> extra.put(extraName(type), type.getValue());
            }
        }
        // Heddle grants no container without any CPU. The least that it does grant reads back as no cores.
        long cpuMillis = Math.max(resource.getVirtualCores() * MILLIS_PER_CPU, 1);
        return new Wire.Size(cpuMillis, resource.getMemorySize(), gpus, extra);
    }

    static Resource toYarn(Wire.Size size) {
        return toYarn(size, 0);
    }

    /** A bound that leaves a resource out sets no limit to it. */
    static Resource limitOf(Wire.Size bound) {
        return toYarn(bound, Integer.MAX_VALUE);
    }

    private static Resource toYarn(Wire.Size size, long absent) {
        Resource resource = Resource.newInstance(0, 0);
        for (ResourceInformation type : resource.getAllResourcesListCopy()) {
            Long amount =
                    switch (type.getName()) {
                        case ResourceInformation.MEMORY_URI -> size.memoryMiB();
                        case ResourceInformation.VCORES_URI -> size.cpuMillis() == null
                                ? null
                                : size.cpuMillis() / MILLIS_PER_CPU;
                        case ResourceInformation.GPU_URI -> size.gpus();
                        default -> size.extra() == null ? null : size.extra().get(extraName(type));
                    };
            resource.setResourceValue(type.getName(), amount == null ? absent : amount);
        }
        return resource;
    }

    /** Heddle's names have no slash, so {@code yarn.io/fpga} is {@code yarn.io_fpga}. */
    private static String extraName(ResourceInformation type) {
        return type.getName().replace('/', '_');
    }

    static boolean isNegative(Resource resource) {
        return Arrays.stream(resource.getResources()).anyMatch(type -> type.getValue() < 0);
    }

    static String toHeddle(ExecutionType execution) {
        return execution.name().toLowerCase(Locale.ROOT);
    }

    static ExecutionType executionOf(Wire.Container container) {
        return ExecutionType.valueOf(container.execution().toUpperCase(Locale.ROOT));
    }
}
