package heddle.yarn.peer;

import java.io.IOException;

/** The simulated nodes and the masters, in a JVM apart from the ResourceManager's. */
public final class LoadProcess {
    /** The steps of a batch are apart so that the benchmark can read the ResourceManager's CPU time between them. */
    enum Step {
        JOIN,
        LEAVE,
        REGISTER,
        RUN,
        FINISH,
        ASK_TO_GRANT,
        GROWTH
    }

    /** Each step reads the fields that it needs. */
    record Command(Step step, Cluster.Options cluster, Batch.Work work, int count, double pollMs) {}

    private Cluster cluster;
    private Batch batch;

    private LoadProcess() {}

    public static void main(String[] arguments) throws Exception {
        Commands.serve(Command.class, new LoadProcess()::perform);
    }

    private Object perform(Command command) throws IOException {
        Object answer = null;
        switch (command.step()) {
            case JOIN -> cluster = new Cluster(command.cluster());
            case LEAVE -> cluster.loop.close();
            case REGISTER -> batch = new Batch(cluster, command.count());
            case RUN -> answer = batch.run(command.work(), command.pollMs());
            case FINISH -> batch.finish();
            case ASK_TO_GRANT -> answer = new Latencies(cluster, command.pollMs()).askToGrant(command.count());
            case GROWTH -> answer = new Latencies(cluster, command.pollMs()).growth(command.count());
        }
        return answer;
    }
}
