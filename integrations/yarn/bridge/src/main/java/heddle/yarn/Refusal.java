package heddle.yarn;

import java.util.List;
import org.apache.hadoop.yarn.exceptions.YarnException;

/** Heddle's "no", with its stable code. */
final class Refusal extends YarnException {
    private static final long serialVersionUID = 1;

    private final String code;

    Refusal(String code, String detail) {
        super("Heddle refused the call (" + code + "): " + detail);
        this.code = code;
    }

    boolean is(String... codes) {
        return List.of(codes).contains(code);
    }
}
