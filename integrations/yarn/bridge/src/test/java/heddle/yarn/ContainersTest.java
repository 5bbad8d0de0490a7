package heddle.yarn;

import static org.assertj.core.api.Assertions.assertThat;

import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ContainersTest {
    private static final Containers CONTAINERS =
            new Containers(ApplicationAttemptId.newInstance(ApplicationId.newInstance(1, 1), 1), "app-1");

    /** Those that the conformance suite does not bring about. */
    @ParameterizedTest
    @CsvSource({
        "exited, SIGHUP, guaranteed, 129",
        "exited, SIGSEGV, guaranteed, 139",
        "exited, SIGTERM, guaranteed, 143",
        "exited, SIGSYS, guaranteed, 159",
        "drained, SIGTERM, guaranteed, -100",
        "preempted, SIGTERM, guaranteed, -102",
        "relocated, SIGTERM, opportunistic, -102",
        "lease-expired, SIGTERM, guaranteed, -106",
        "cancelled, SIGTERM, guaranteed, -107",
        "pressure, SIGKILL, opportunistic, -108",
        "launch-failed, , guaranteed, -1000"
    })
    void anOutcomeHasYarnsExitStatus(String reason, String signal, String execution, int exitStatus) {
        var outcome = new Wire.Outcome(reason, null, signal, "why");
        var container = new Wire.Container(
                "c-1",
                "app-1",
                "any",
                "a",
                "a",
                "finished",
                execution,
                new Wire.Size(1000L, 1024L, 0L, null),
                0,
                null,
                0,
                0,
                0,
                null,
                outcome);
        assertThat(CONTAINERS.status(container))
                .extracting(ContainerStatus::getExitStatus, ContainerStatus::getDiagnostics)
                .containsExactly(exitStatus, reason + ": why");
    }
}
