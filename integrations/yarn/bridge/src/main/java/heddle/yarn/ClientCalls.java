package heddle.yarn;

import static heddle.yarn.Unsupported.isGiven;

import java.io.IOException;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.protocolrecords.GetApplicationAttemptReportRequest;
import org.apache.hadoop.yarn.api.protocolrecords.GetApplicationAttemptReportResponse;
import org.apache.hadoop.yarn.api.protocolrecords.GetApplicationAttemptsRequest;
import org.apache.hadoop.yarn.api.protocolrecords.GetApplicationAttemptsResponse;
import org.apache.hadoop.yarn.api.protocolrecords.GetApplicationReportRequest;
import org.apache.hadoop.yarn.api.protocolrecords.GetApplicationReportResponse;
import org.apache.hadoop.yarn.api.protocolrecords.GetApplicationsRequest;
import org.apache.hadoop.yarn.api.protocolrecords.GetApplicationsResponse;
import org.apache.hadoop.yarn.api.protocolrecords.GetClusterMetricsRequest;
import org.apache.hadoop.yarn.api.protocolrecords.GetClusterMetricsResponse;
import org.apache.hadoop.yarn.api.protocolrecords.GetClusterNodesRequest;
import org.apache.hadoop.yarn.api.protocolrecords.GetClusterNodesResponse;
import org.apache.hadoop.yarn.api.protocolrecords.GetContainerReportRequest;
import org.apache.hadoop.yarn.api.protocolrecords.GetContainerReportResponse;
import org.apache.hadoop.yarn.api.protocolrecords.GetContainersRequest;
import org.apache.hadoop.yarn.api.protocolrecords.GetContainersResponse;
import org.apache.hadoop.yarn.api.protocolrecords.GetNewApplicationRequest;
import org.apache.hadoop.yarn.api.protocolrecords.GetNewApplicationResponse;
import org.apache.hadoop.yarn.api.protocolrecords.KillApplicationRequest;
import org.apache.hadoop.yarn.api.protocolrecords.KillApplicationResponse;
import org.apache.hadoop.yarn.api.protocolrecords.SubmitApplicationRequest;
import org.apache.hadoop.yarn.api.protocolrecords.SubmitApplicationResponse;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.NodeState;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.YarnApplicationState;
import org.apache.hadoop.yarn.api.records.YarnClusterMetrics;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.ApplicationAttemptNotFoundException;
import org.apache.hadoop.yarn.exceptions.ApplicationNotFoundException;
import org.apache.hadoop.yarn.exceptions.ContainerNotFoundException;
import org.apache.hadoop.yarn.exceptions.YarnException;

/** The part of {@link ApplicationClientProtocol}, behind YarnClient, that Heddle can serve. */
final class ClientCalls {
    private static final int IDS_PER_MS = 1_000_000_000;

    private record Found(Wire.App app, AppName name) {
        Containers containers() {
            return new Containers(name.attempt(), app.id());
        }
    }

    private final Connection heddle;
    private final String tenant;
    private final Map<ApplicationId, String> heddleIds = new ConcurrentHashMap<>();

    ClientCalls(Connection heddle, Configuration conf) {
        this.heddle = heddle;
        this.tenant = conf.getTrimmed("heddle.tenant");
    }

    static String queueOf(Wire.App app) {
        return "root." + app.queue().replace('/', '.');
    }

    static Wire.Finish finishOf(String state, String diagnostics) {
        return new Wire.Finish(state, isGiven(diagnostics) ? AppName.shortened(diagnostics, Wire.MESSAGE_CHARS) : null);
    }

    static YarnClusterMetrics metrics(Connection heddle) throws Refusal, IOException {
        Wire.NodeCounts nodes = heddle.get("", Wire.Totals.class).nodes();
        YarnClusterMetrics metrics =
                YarnClusterMetrics.newInstance(nodes.ready() + nodes.draining() + nodes.unreachable());
        metrics.setNumActiveNodeManagers(nodes.ready());
        metrics.setNumDecommissioningNodeManagers(nodes.draining());
        metrics.setNumUnhealthyNodeManagers(nodes.unreachable());
        metrics.setNumLostNodeManagers(nodes.lost());
        return metrics;
    }

    public GetNewApplicationResponse getNewApplication(GetNewApplicationRequest request) {
        ApplicationId id = ApplicationId.newInstance(
                System.currentTimeMillis(), ThreadLocalRandom.current().nextInt(1, IDS_PER_MS));
        return GetNewApplicationResponse.newInstance(id, Resource.newInstance(0, 0), QueueLimit.none());
    }

    public SubmitApplicationResponse submitApplication(SubmitApplicationRequest request)
            throws YarnException, IOException {
        ApplicationSubmissionContext context = request.getApplicationSubmissionContext();
        String label =
                Objects.requireNonNullElse(context.getNodeLabelExpression(), "").strip();
        check(context, label);
        AppName name = new AppName(
                Objects.requireNonNullElse(context.getApplicationName(), YarnConfiguration.DEFAULT_APPLICATION_NAME),
                context.getApplicationId(),
                context.getKeepContainersAcrossApplicationAttempts(),
                label);
        String queue = isGiven(context.getQueue()) ? context.getQueue().strip().replaceFirst("^root\\.", "") : null;
        int priority = context.getPriority() == null ? 0 : context.getPriority().getPriority();
        var submission = new Wire.Submission(name.text(), isGiven(tenant) ? tenant : null, queue, priority);
        heddleIds.put(
                name.id(),
                heddle.create("/apps", submission, name.id().toString(), Wire.App.class)
                        .id());
        return SubmitApplicationResponse.newInstance();
    }

    private static void check(ApplicationSubmissionContext context, String label) throws YarnException {
        Unsupported.refuseIf(
                !context.getUnmanagedAM(),
                "a master that the cluster launches; call setUnmanagedAM(true) and run it yourself");
        Unsupported.refuseIf(context.getReservationID() != null, "reservations");
        Unsupported.refuseIf(isGiven(context.getApplicationTimeouts()), "an application's lifetime");
        Unsupported.refuseIf(label.matches("(?s).*(\\s|&&|\\|\\|).*"), "more than one label");
        Unsupported.warnIf(
                isGiven(context.getApplicationType())
                        && !context.getApplicationType().equals(YarnConfiguration.DEFAULT_APPLICATION_TYPE),
                "an application's type");
        Unsupported.warnIf(isGiven(context.getApplicationTags()), "an application's tags");
        Unsupported.warnIf(isGiven(context.getApplicationSchedulingPropertiesMap()), "scheduling properties");
        Unsupported.warnIf(context.getLogAggregationContext() != null, "log aggregation");
        ContainerLaunchContext master = context.getAMContainerSpec();
        Unsupported.warnIf(master != null && isGiven(master.getApplicationACLs()), "ACLs");
        Unsupported.warnIf(master != null && master.getTokens() != null, "delegation tokens to renew");
    }

    public KillApplicationResponse forceKillApplication(KillApplicationRequest request)
            throws YarnException, IOException {
        String id = find(request.getApplicationId()).app().id();
        try {
            heddle.post("/apps/" + id + "/finish", finishOf("cancelled", request.getDiagnostics()), Wire.App.class);
        } catch (Refusal refusal) {
            if (!refusal.is("app-finished")) throw refusal;
        }
        return KillApplicationResponse.newInstance(true);
    }

    public GetApplicationReportResponse getApplicationReport(GetApplicationReportRequest request)
            throws YarnException, IOException {
        Found found = find(request.getApplicationId());
        return GetApplicationReportResponse.newInstance(Reports.of(found.app(), found.name()));
    }

    public GetApplicationsResponse getApplications(GetApplicationsRequest request) throws YarnException, IOException {
        EnumSet<YarnApplicationState> states = request.getApplicationStates();
        Unsupported.refuseIf(
                !request.equals(GetApplicationsRequest.newInstance(null, states)),
                "choosing applications by anything but their state");
        List<ApplicationReport> reports = new ArrayList<>();
        heddle.scan("/apps", Wire.App.class, app -> {
            AppName.parse(app.name())
                    .map(name -> Reports.of(app, name))
                    .filter(report -> states.isEmpty() || states.contains(report.getYarnApplicationState()))
                    .ifPresent(reports::add);
            return true;
        });
        return GetApplicationsResponse.newInstance(reports);
    }

    public GetApplicationAttemptReportResponse getApplicationAttemptReport(GetApplicationAttemptReportRequest request)
            throws YarnException, IOException {
        Found found = find(request.getApplicationAttemptId());
        return GetApplicationAttemptReportResponse.newInstance(Reports.ofAttempt(found.app(), found.name()));
    }

    public GetApplicationAttemptsResponse getApplicationAttempts(GetApplicationAttemptsRequest request)
            throws YarnException, IOException {
        Found found = find(request.getApplicationId());
        return GetApplicationAttemptsResponse.newInstance(List.of(Reports.ofAttempt(found.app(), found.name())));
    }

    public GetContainersResponse getContainers(GetContainersRequest request) throws YarnException, IOException {
        Containers containers = find(request.getApplicationAttemptId()).containers();
        return GetContainersResponse.newInstance(
                containers.live(heddle).stream().map(containers::report).toList());
    }

    public GetContainerReportResponse getContainerReport(GetContainerReportRequest request)
            throws YarnException, IOException {
        ContainerId id = request.getContainerId();
        Containers containers = find(id.getApplicationAttemptId()).containers();
        Wire.Container container = containers
                .read(heddle, id)
                .orElseThrow(() -> new ContainerNotFoundException("There is no container " + id));
        return GetContainerReportResponse.newInstance(containers.report(container));
    }

    public GetClusterMetricsResponse getClusterMetrics(GetClusterMetricsRequest request)
            throws YarnException, IOException {
        return GetClusterMetricsResponse.newInstance(metrics(heddle));
    }

    public GetClusterNodesResponse getClusterNodes(GetClusterNodesRequest request) throws YarnException, IOException {
        EnumSet<NodeState> states = request.getNodeStates();
        return GetClusterNodesResponse.newInstance(heddle.list("/nodes", Wire.Node.class).stream()
                .map(Nodes::report)
                .filter(node -> states.isEmpty() || states.contains(node.getNodeState()))
                .toList());
    }

    private Found find(ApplicationAttemptId attempt) throws YarnException, IOException {
        Found found = find(attempt.getApplicationId());
        if (!found.name().attempt().equals(attempt))
            throw new ApplicationAttemptNotFoundException("There is no attempt " + attempt);
        return found;
    }

    /** One that another client submitted has to be looked for by its name, among the newest first. */
    private Found find(ApplicationId id) throws YarnException, IOException {
        if (!heddleIds.containsKey(id)) {
            heddle.scan("/apps", Wire.App.class, app -> {
                if (AppName.parse(app.name())
                        .filter(name -> name.id().equals(id))
                        .isPresent()) heddleIds.put(id, app.id());
                return !heddleIds.containsKey(id);
            });
        }
        try {
            if (heddleIds.containsKey(id)) {
                Wire.App app = heddle.get("/apps/" + heddleIds.get(id), Wire.App.class);
                return new Found(app, AppName.parse(app.name()).orElseThrow());
            }
        } catch (Refusal refusal) {
            if (!refusal.is("not-found")) throw refusal;
        }
        throw new ApplicationNotFoundException("There is no application " + id);
    }
}
