package heddle.yarn;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import org.apache.hadoop.yarn.api.ApplicationConstants;
import org.apache.hadoop.yarn.exceptions.YarnException;

/**
 * Masters rely on how a NodeManager runs them: each value inside double quotes, and the joined commands inside double
 * quotes and then through a second bash. So nothing is escaped here; the text is the master's own shell code.
 */
final class LaunchScript {
    private static final String LOG_DIR = "$HEDDLE_DIR/.logs";
    private static final String JAVA_17_OPENS =
            "--add-opens=java.base/java.lang=ALL-UNNAMED --add-exports=java.base/sun.net.dns=ALL-UNNAMED --add-exports=java.base/sun.net.util=ALL-UNNAMED";
    private static final Pattern REFERENCE = Pattern.compile("\\$\\{?([A-Za-z_]\\w*)");
    private static final Pattern TO_LOG = Pattern.compile("(&?)>>?\\s*<LOG_DIR>/std(out|err)(?![^\\s;&|)'])");

    /** An agent passes on none of its environment, so the usual {@code {{JAVA_HOME}}/bin/java} is found by PATH. */
    private static final String PREAMBLE =
            """
            exec 3>&1 4>&2
            mkdir -p "%1$s"
            export LOG_DIRS="%1$s" LOCAL_DIRS="$HEDDLE_DIR" LOGNAME="$USER" JVM_PID=$$
            if java=$(command -v java); then java=$(readlink -f "$java"); export JAVA_HOME="${java%%/bin/java}"; fi
            """
                    .formatted(LOG_DIR);

    private LaunchScript() {}

    /** As in YARN, the master's variables may refer to the {@code fixed} ones, but cannot replace them. */
    static String of(List<String> commands, Map<String, String> environment, Map<String, String> fixed)
            throws YarnException {
        Map<String, String> ordered = new LinkedHashMap<>(fixed);
        Map<String, String> unplaced = new TreeMap<>(environment);
        unplaced.keySet().removeAll(fixed.keySet());
        for (String name : List.copyOf(unplaced.keySet())) place(name, unplaced, ordered);

        StringBuilder script = new StringBuilder(PREAMBLE);
        for (var variable : ordered.entrySet()) {
            if (!variable.getKey().matches("[A-Za-z_]\\w*"))
                throw new YarnException("\"" + variable.getKey() + "\" cannot be the name of an environment variable");
            script.append("export " + variable.getKey() + "=\"" + variable.getValue() + "\"\n");
        }
        return script.append("exec \"$BASH\" -c \"" + expand(keepOutput(String.join(" ", commands))) + "\"\n")
                .toString();
    }

    /** Puts a variable after those that it refers to. */
    private static void place(String name, Map<String, String> unplaced, Map<String, String> ordered) {
        if (!unplaced.containsKey(name)) return;
        String value = expand(unplaced.remove(name));
        REFERENCE.matcher(value).results().forEach(reference -> place(reference.group(1), unplaced, ordered));
        ordered.put(name, value);
    }

    /** The log directory goes with the container, so the two customary files become the streams that Heddle keeps. */
    private static String keepOutput(String command) {
        return TO_LOG.matcher(command).replaceAll(redirect -> {
            String stream = redirect.group(2).equals("out") ? ">&3" : ">&4";
            return redirect.group(1).isEmpty() ? stream : " " + stream + " 2>&1";
        });
    }

    private static String expand(String text) {
        return text.replace(ApplicationConstants.LOG_DIR_EXPANSION_VAR, LOG_DIR)
                .replace(ApplicationConstants.CLASS_PATH_SEPARATOR, ":")
                .replace(ApplicationConstants.JVM_ADD_OPENS_VAR, JAVA_17_OPENS)
                .replace(ApplicationConstants.PARAMETER_EXPANSION_LEFT, "$")
                .replace(ApplicationConstants.PARAMETER_EXPANSION_RIGHT, "");
    }
}
