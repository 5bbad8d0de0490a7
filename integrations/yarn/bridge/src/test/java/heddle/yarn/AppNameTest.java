package heddle.yarn;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class AppNameTest {
    private static final ApplicationId ID = ApplicationId.newInstance(1_800_000_000_000L, 999_999_999);

    @ParameterizedTest
    @ValueSource(strings = {"etl", "", "two\nlines", "a [application_1_0001 keep]"})
    void anyTitleReadsBackWithItsOwnIdAndSettings(String title) {
        for (AppName name : List.of(new AppName(title, ID, false, ""), new AppName(title, ID, true, "zone=a")))
            assertThat(AppName.parse(name.text())).contains(name);
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "x"})
    void aLongTitleIsCutBetweenCharacters(String start) {
        String text = new AppName(start + "🧵".repeat(200), ID, true, "").text();
        assertThat(text.length()).isLessThanOrEqualTo(Wire.APP_NAME_CHARS);
        assertThat(AppName.parse(text).orElseThrow().title()).endsWith("🧵…");
    }
}
