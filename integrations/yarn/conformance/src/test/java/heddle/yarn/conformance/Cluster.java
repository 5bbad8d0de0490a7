package heddle.yarn.conformance;

import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.records.NodeReport;
import org.apache.hadoop.yarn.client.api.YarnClient;

/**
 * A system under test, with the little that a test needs besides Hadoop's clients. Each has nodes {@code a} and {@code
 * b} of 8 GB, a node {@code c} of 2 GB with the label {@code fast}, and beside {@code default} a queue {@code small}
 * that may hold 4 GB.
 */
interface Cluster extends AutoCloseable {
    int GB = 1024;
    int CORES = 16;

    /** What a master is configured with. */
    Configuration conf();

    /** Where the systems differ on purpose, a test gives what each does. */
    <T> T either(T onYarn, T onHeddle);

    /** The node's host name. The systems' names differ, so that neither can lean on how the other's are resolved. */
    default String host(String node) {
        return either("yarn-", "heddle-") + node;
    }

    /** With an administrator's rights. */
    YarnClient admin();

    /** Returns once the scheduler has had its chance to act on all that it was asked. */
    void settle() throws Exception;

    /** A negative timeout evicts nothing. */
    void resize(String node, int memoryMb, int timeoutMs) throws Exception;

    void addNode(String node, int memoryMb) throws Exception;

    void drain(String node) throws Exception;

    void lose(String node) throws Exception;

    /** While this is on, a grant that its node has not seen is taken back within a second. */
    void expireGrantsSoon(boolean isOn) throws Exception;

    /** Replaces the control plane with a new one on the same storage. Nodes and their processes stay. */
    void restart() throws Exception;

    @Override
    void close() throws IOException;

    default NodeReport report(String node) throws Exception {
        return admin().getNodeReports().stream()
                .filter(report -> report.getNodeId().getHost().equals(host(node)))
                .findFirst()
                .orElseThrow();
    }

    default void awaitUsed(String node, long memoryMb) throws Exception {
        Await.equal(() -> report(node).getUsed().getMemorySize(), memoryMb);
    }
}
