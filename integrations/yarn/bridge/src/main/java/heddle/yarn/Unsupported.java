package heddle.yarn;

import java.util.Collection;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.hadoop.yarn.exceptions.YARNFeatureNotEnabledException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What Heddle has no counterpart for. It is refused if work depends on it, and logged if it only describes work. */
final class Unsupported {
    private static final Logger LOG = LoggerFactory.getLogger(Unsupported.class);
    private static final Set<String> LOGGED = ConcurrentHashMap.newKeySet();

    private Unsupported() {}

    static YARNFeatureNotEnabledException refusal(String what) {
        return new YARNFeatureNotEnabledException("The Heddle bridge does not support " + what);
    }

    static void refuseIf(boolean isUsed, String what) throws YARNFeatureNotEnabledException {
        if (isUsed) throw refusal(what);
    }

    static void warnIf(boolean isUsed, String what) {
        if (isUsed && LOGGED.add(what)) LOG.warn("Heddle has no use for {}, so the bridge leaves that out", what);
    }

    /** Hadoop's records say "none" with null or with an empty value, as it happens. */
    static boolean isGiven(String text) {
        return text != null && !text.isBlank();
    }

    static boolean isGiven(Collection<?> items) {
        return items != null && !items.isEmpty();
    }

    static boolean isGiven(Map<?, ?> entries) {
        return entries != null && !entries.isEmpty();
    }
}
