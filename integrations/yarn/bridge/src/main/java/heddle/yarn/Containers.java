package heddle.yarn;

import java.io.IOException;
import java.util.List;
import java.util.Optional;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerReport;
import org.apache.hadoop.yarn.api.records.ContainerState;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.ContainerSubState;
import org.apache.hadoop.yarn.api.records.ExecutionType;
import org.apache.hadoop.yarn.api.records.NMToken;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.security.ContainerTokenIdentifier;
import org.apache.hadoop.yarn.security.NMTokenIdentifier;
import org.apache.hadoop.yarn.server.api.ContainerType;

/** Heddle's containers as YARN's records, for one application. */
record Containers(ApplicationAttemptId attempt, String app) {
    private static final int SIGNALLED = 128;
    /** In the order of their numbers on Linux. */
    private static final List<String> SIGNALS = List.of(
            "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS"
                    .split(" "));

    static String heddleId(ContainerId id) {
        return "c-" + id.getContainerId();
    }

    ContainerId idOf(Wire.Container container) {
        return ContainerId.newContainerId(attempt, container.serial());
    }

    boolean owns(ContainerId id) {
        return id.getApplicationAttemptId().equals(attempt);
    }

    Container grant(Wire.Container source) {
        AskName ask = askOf(source);
        ContainerId id = idOf(source);
        NodeId node = Nodes.idOf(source.node());
        Resource size = Sizes.toYarn(source.resources());
        Priority priority = Priority.newInstance(ask.priority());
        ExecutionType execution = Sizes.executionOf(source);
        var identifier = new ContainerTokenIdentifier(
                id,
                source.version(),
                node.toString(),
                "",
                size,
                Long.MAX_VALUE,
                0,
                0,
                priority,
                source.allocatedAt(),
                null,
                "",
                ContainerType.TASK,
                execution,
                ask.requestId());
        Container container = Container.newInstance(
                id, node, source.address() + ":0", size, priority, Tokens.of(identifier, app), execution);
        container.setAllocationRequestId(ask.requestId());
        container.setVersion(source.version());
        return container;
    }

    NMToken nodeToken(Wire.Container container) {
        Nodes.makeResolvable(container.node(), container.address());
        NodeId node = Nodes.idOf(container.node());
        return NMToken.newInstance(node, Tokens.of(new NMTokenIdentifier(attempt, node, "", 0), app));
    }

    ContainerStatus status(Wire.Container source) {
        ContainerStatus status = source.isFinished()
                ? ContainerStatus.newInstance(
                        idOf(source),
                        ContainerState.COMPLETE,
                        source.outcome().reason() + ": " + source.outcome().message(),
                        exitStatusOf(source))
                : ContainerStatus.newInstance(idOf(source), ContainerState.RUNNING, "", ContainerExitStatus.INVALID);
        status.setContainerSubState(
                switch (source.state()) {
                    case "allocated" -> ContainerSubState.SCHEDULED;
                    case "paused" -> ContainerSubState.PAUSED;
                    case "stopping" -> ContainerSubState.COMPLETING;
                    case "finished" -> ContainerSubState.DONE;
                    default -> ContainerSubState.RUNNING;
                });
        status.setExecutionType(Sizes.executionOf(source));
        status.setCapability(Sizes.toYarn(source.resources()));
        status.setHost(source.node());
        status.setIPs(List.of(source.address()));
        return status;
    }

    ContainerReport report(Wire.Container source) {
        ContainerStatus status = status(source);
        return ContainerReport.newInstance(
                status.getContainerId(),
                status.getCapability(),
                Nodes.idOf(source.node()),
                Priority.newInstance(askOf(source).priority()),
                source.allocatedAt(),
                source.finishedAt(),
                status.getDiagnostics(),
                "",
                status.getExitStatus(),
                status.getState(),
                source.address() + ":0",
                status.getExecutionType());
    }

    Optional<Wire.Container> read(Connection heddle, ContainerId id) throws Refusal, IOException {
        try {
            return Optional.of(heddle.get("/containers/" + heddleId(id), Wire.Container.class))
                    .filter(container -> owns(id) && container.app().equals(app));
        } catch (Refusal refusal) {
            if (refusal.is("not-found")) return Optional.empty();
            throw refusal;
        }
    }

    List<Wire.Container> live(Connection heddle) throws Refusal, IOException {
        return heddle.list("/containers?state=live&app=" + app, Wire.Container.class);
    }

    private static AskName askOf(Wire.Container container) {
        return AskName.parse(container.ask()).orElse(new AskName(0, -1, 0));
    }

    private static int exitStatusOf(Wire.Container container) {
        Wire.Outcome outcome = container.outcome();
        return switch (outcome.reason()) {
            case "exited" -> outcome.exitCode() != null
                    ? outcome.exitCode()
                    : SIGNALLED + signalNumber(outcome.signal());
            case "out-of-memory" -> ContainerExitStatus.KILLED_EXCEEDED_PMEM;
            case "released" -> ContainerExitStatus.KILLED_BY_APPMASTER;
            case "lease-expired" -> ContainerExitStatus.KILLED_BY_RESOURCEMANAGER;
            case "cancelled" -> ContainerExitStatus.KILLED_AFTER_APP_COMPLETION;
            case "start-timeout", "drained", "node-lost" -> ContainerExitStatus.ABORTED;
            case "node-shrunk", "relocated" -> ContainerExitStatus.PREEMPTED;
            case "preempted", "pressure" -> Sizes.executionOf(container) == ExecutionType.GUARANTEED
                    ? ContainerExitStatus.PREEMPTED
                    : ContainerExitStatus.KILLED_BY_CONTAINER_SCHEDULER;
            default -> ContainerExitStatus.INVALID;
        };
    }

    private static int signalNumber(String signal) {
        return signal == null ? 0 : SIGNALS.indexOf(signal.replaceFirst("^SIG", "")) + 1;
    }
}
