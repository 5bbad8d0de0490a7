package heddle.yarn.peer;

import com.fasterxml.jackson.databind.MappingIterator;
import com.fasterxml.jackson.databind.ObjectMapper;

/** How the benchmark drives a process: a command is JSON on standard input, and its answer a line of JSON. */
final class Commands {
    interface Handler<C> {
        Object answer(C command) throws Exception;
    }

    private Commands() {}

    /** Ends the process when its input ends, so that it cannot outlive the benchmark, and at a failure in any thread. */
    static <C> void serve(Class<C> type, Handler<C> handler) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        var json = new ObjectMapper();
        MappingIterator<C> commands = json.readerFor(type).readValues(System.in);
        while (commands.hasNextValue()) {
            System.out.println(json.writeValueAsString(handler.answer(commands.nextValue())));
        }
        Runtime.getRuntime().halt(0);
    }
}
