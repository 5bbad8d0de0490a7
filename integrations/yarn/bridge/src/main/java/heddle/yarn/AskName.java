package heddle.yarn;

import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The name of an ask in Heddle, such as {@code yarn.p5.r0.2}. A container carries its ask's name, so whoever reads one,
 * in any attempt, can echo the priority and the request id that it was asked for with.
 */
record AskName(int priority, long requestId, int number) {
    private static final Pattern FORM = Pattern.compile("yarn\\.p(-?\\d+)\\.r(-?\\d+)\\.(\\d+)");

    /** Empty for an ask that an operator added. */
    static Optional<AskName> parse(String name) {
        Matcher parts = FORM.matcher(name);
        if (!parts.matches()) return Optional.empty();
        try {
            return Optional.of(new AskName(
                    Integer.parseInt(parts.group(1)),
                    Long.parseLong(parts.group(2)),
                    Integer.parseInt(parts.group(3))));
        } catch (NumberFormatException tooLong) {
            return Optional.empty();
        }
    }

    String text() {
        return "yarn.p" + priority + ".r" + requestId + "." + number;
    }
}
