package heddle.yarn;

import java.util.Objects;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.ApplicationId;

/**
 * The name of an application in Heddle, such as {@code etl [application_17_0042 keep label=gpu]}. YARN's clients need
 * an id before they submit, and Heddle gives its own only after. So the name holds YARN's id, and the two settings
 * that a master in another process needs; the bridge itself stores nothing.
 */
record AppName(String title, ApplicationId id, boolean keepsContainers, String label) {
    private static final Pattern FORM =
            Pattern.compile("(?s)(.*) \\[(application_\\d{1,18}_\\d{1,9})( keep)?(?: label=(\\S+))?]");

    /** Empty for an application that was not submitted through the bridge. */
    static Optional<AppName> parse(String name) {
        Matcher parts = FORM.matcher(name);
        if (!parts.matches()) return Optional.empty();
        return Optional.of(new AppName(
                parts.group(1),
                ApplicationId.fromString(parts.group(2)),
                parts.group(3) != null,
                Objects.requireNonNullElse(parts.group(4), "")));
    }

    /** An unmanaged master has one attempt in YARN however often it registers, which keeps containers' ids stable. */
    ApplicationAttemptId attempt() {
        return ApplicationAttemptId.newInstance(id, 1);
    }

    String text() {
        String suffix = " [" + id + (keepsContainers ? " keep" : "") + (label.isEmpty() ? "" : " label=" + label) + "]";
        return shortened(title, Math.max(Wire.APP_NAME_CHARS - suffix.length(), 1)) + suffix;
    }

    /** Never cuts between the halves of a surrogate pair. */
    static String shortened(String text, int chars) {
        if (text == null || text.length() <= chars) return text;
        return text.substring(0, chars - 1).replaceFirst("\\p{Cs}\\z", "") + "…";
    }
}
