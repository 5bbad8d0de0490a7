package heddle.yarn;

import java.util.HashMap;
import java.util.Objects;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptReport;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.ApplicationResourceUsageReport;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.Token;
import org.apache.hadoop.yarn.api.records.YarnApplicationAttemptState;
import org.apache.hadoop.yarn.api.records.YarnApplicationState;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.security.AMRMTokenIdentifier;

/** Heddle's applications as YARN's reports. What Heddle does not keep reads as it does in YARN before it is set. */
final class Reports {
    private static final String UNSET = "N/A";

    private record States(
            YarnApplicationState app, YarnApplicationAttemptState attempt, FinalApplicationStatus result) {}

    private Reports() {}

    static ApplicationReport of(Wire.App app, AppName name) {
        States states = statesOf(app);
        boolean isOver = states.result() != FinalApplicationStatus.UNDEFINED;
        Token token = isOver ? null : Tokens.of(new AMRMTokenIdentifier(name.attempt(), 0), app.id());
        Resource held = Sizes.toYarn(app.resources());
        // The -1 is how YARN says that a figure is not known.
        var usage = ApplicationResourceUsageReport.newInstance(
                -1, 0, held, Resource.newInstance(0, 0), held, new HashMap<>(), 0, 0, new HashMap<>());
        ApplicationReport report = ApplicationReport.newInstance(
                name.id(),
                name.attempt(),
                app.tenant(),
                ClientCalls.queueOf(app),
                name.title(),
                UNSET,
                -1,
                null,
                states.app(),
                diagnosticsOf(app),
                UNSET,
                app.submittedAt(),
                app.submittedAt(),
                app.submittedAt(),
                app.finishedAt(),
                states.result(),
                usage,
                UNSET,
                isOver ? 1 : 0,
                YarnConfiguration.DEFAULT_APPLICATION_TYPE,
                token);
        report.setUnmanagedApp(true);
        report.setPriority(Priority.newInstance(app.priority()));
        report.setAppNodeLabelExpression(name.label());
        return report;
    }

    static ApplicationAttemptReport ofAttempt(Wire.App app, AppName name) {
        return ApplicationAttemptReport.newInstance(
                name.attempt(),
                UNSET,
                -1,
                UNSET,
                UNSET,
                diagnosticsOf(app),
                statesOf(app).attempt(),
                null,
                app.submittedAt(),
                app.finishedAt());
    }

    private static String diagnosticsOf(Wire.App app) {
        return Objects.requireNonNullElse(app.message(), "");
    }

    private static States statesOf(Wire.App app) {
        return switch (app.state()) {
            case "pending" -> new States(
                    YarnApplicationState.ACCEPTED,
                    YarnApplicationAttemptState.LAUNCHED,
                    FinalApplicationStatus.UNDEFINED);
            case "running" -> new States(
                    YarnApplicationState.RUNNING,
                    YarnApplicationAttemptState.RUNNING,
                    FinalApplicationStatus.UNDEFINED);
            case "succeeded" -> new States(
                    YarnApplicationState.FINISHED,
                    YarnApplicationAttemptState.FINISHED,
                    FinalApplicationStatus.SUCCEEDED);
            case "cancelled" -> new States(
                    YarnApplicationState.KILLED, YarnApplicationAttemptState.KILLED, FinalApplicationStatus.KILLED);
            default -> new States(
                    YarnApplicationState.FAILED, YarnApplicationAttemptState.FAILED, FinalApplicationStatus.FAILED);
        };
    }
}
