package heddle.yarn;

import static heddle.yarn.Unsupported.isGiven;

import java.io.IOException;
import java.util.Map;
import java.util.UUID;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.ApplicationMasterProtocol;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateRequest;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.protocolrecords.FinishApplicationMasterRequest;
import org.apache.hadoop.yarn.api.protocolrecords.FinishApplicationMasterResponse;
import org.apache.hadoop.yarn.api.protocolrecords.RegisterApplicationMasterRequest;
import org.apache.hadoop.yarn.api.protocolrecords.RegisterApplicationMasterResponse;
import org.apache.hadoop.yarn.client.AMRMClientUtils;
import org.apache.hadoop.yarn.exceptions.ApplicationAttemptNotFoundException;
import org.apache.hadoop.yarn.exceptions.ApplicationMasterNotRegisteredException;
import org.apache.hadoop.yarn.exceptions.InvalidApplicationMasterRequestException;
import org.apache.hadoop.yarn.exceptions.InvalidResourceRequestException;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.security.AMRMTokenIdentifier;
import org.apache.hadoop.yarn.util.Records;

/** The protocol behind AMRMClient: who may call when, and the replay of a reply that was lost. */
final class MasterCalls implements ApplicationMasterProtocol {
    private final Connection heddle;
    private final UserGroupInformation user;
    /** Kept, so that a registration which failed half-way is repeated and not taken for a second one. */
    private final String registrationKey = UUID.randomUUID().toString();

    private boolean hasTriedToRegister;
    private Master master;
    private AllocateResponse last;
    private boolean hasFinished;

    MasterCalls(Connection heddle, UserGroupInformation user) {
        this.heddle = heddle;
        this.user = user;
    }

    @Override
    public synchronized RegisterApplicationMasterResponse registerApplicationMaster(
            RegisterApplicationMasterRequest request) throws YarnException, IOException {
        Unsupported.refuseIf(isGiven(request.getPlacementConstraints()), "placement constraints");
        Unsupported.warnIf(isGiven(request.getTrackingUrl()), "a tracking URL");
        Unsupported.warnIf(request.getRpcPort() > 0, "a master's host and port");
        String id = Tokens.find(user, new AMRMTokenIdentifier())
                .orElseThrow(() -> new InvalidApplicationMasterRequestException("The user " + user.getUserName()
                        + " has no AMRM token from Heddle. Add the one from YarnClient.getAMRMToken"))
                .app();
        try {
            Wire.App app = heddle.get("/apps/" + id, Wire.App.class);
            AppName name = AppName.parse(app.name())
                    .orElseThrow(() ->
                            new ApplicationAttemptNotFoundException(id + " was not submitted through the bridge"));
            boolean isSecond = master != null || (app.attempt() > 0 && !hasTriedToRegister);
            if (isSecond && !name.keepsContainers())
                throw new InvalidApplicationMasterRequestException(
                        AMRMClientUtils.APP_ALREADY_REGISTERED_MESSAGE + name.id());
            if (master == null) master = register(app, name);
        } catch (Refusal refusal) {
            throw inYarnTerms(refusal);
        }
        last = Records.newRecord(AllocateResponse.class);
        return master.welcome();
    }

    private Master register(Wire.App app, AppName name) throws Refusal, IOException {
        hasTriedToRegister = true;
        Wire.Registration registration =
                heddle.create("/apps/" + app.id() + "/attempts", Map.of(), registrationKey, Wire.Registration.class);
        Master registered = new Master(heddle, app, name, registration);
        registered.takeOver();
        return registered;
    }

    @Override
    public synchronized AllocateResponse allocate(AllocateRequest request) throws YarnException, IOException {
        requireRegistration();
        int nextId = AMRMClientUtils.getNextResponseId(request.getResponseId());
        if (nextId == last.getResponseId()) return last;
        if (request.getResponseId() != last.getResponseId())
            throw new InvalidApplicationMasterRequestException(
                    AMRMClientUtils.assembleInvalidResponseIdExceptionMessage(
                            master.id(), last.getResponseId(), request.getResponseId()));
        try {
            last = hasFinished ? Records.newRecord(AllocateResponse.class) : master.heartbeat(request);
        } catch (Refusal refusal) {
            throw refusal.is("invalid-request", "too-large")
                    ? new InvalidResourceRequestException(refusal.getMessage(), refusal)
                    : inYarnTerms(refusal);
        }
        last.setResponseId(nextId);
        return last;
    }

    @Override
    public synchronized FinishApplicationMasterResponse finishApplicationMaster(FinishApplicationMasterRequest request)
            throws YarnException, IOException {
        requireRegistration();
        Unsupported.warnIf(isGiven(request.getTrackingUrl()), "a tracking URL");
        String state =
                switch (request.getFinalApplicationStatus()) {
                    case SUCCEEDED -> "succeeded";
                    case FAILED -> "failed";
                    case KILLED -> "cancelled";
                    default -> throw Unsupported.refusal("finishing as " + request.getFinalApplicationStatus()
                            + "; give SUCCEEDED, FAILED or KILLED");
                };
        try {
            master.finish(ClientCalls.finishOf(state, request.getDiagnostics()));
        } catch (Refusal refusal) {
            if (!refusal.is("app-finished")) throw inYarnTerms(refusal);
        }
        hasFinished = true;
        return FinishApplicationMasterResponse.newInstance(true);
    }

    private void requireRegistration() throws ApplicationMasterNotRegisteredException {
        if (master == null) throw new ApplicationMasterNotRegisteredException("The master has not registered");
    }

    /** This exception is what makes AMRMClientAsync ask its master to shut down. */
    private static YarnException inYarnTerms(Refusal refusal) {
        return refusal.is("fenced", "app-finished", "not-found")
                ? new ApplicationAttemptNotFoundException(refusal.getMessage(), refusal)
                : refusal;
    }
}
