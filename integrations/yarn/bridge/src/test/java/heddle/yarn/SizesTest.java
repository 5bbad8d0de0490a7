package heddle.yarn;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.util.resource.ResourceUtils;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class SizesTest {
    @AfterEach
    void forgetResourceTypes() {
        ResourceUtils.resetResourceTypes(new Configuration(false));
    }

    @Test
    void gpusAndOtherResourceTypesGoThereAndBack() {
        Configuration conf = new Configuration(false);
        conf.set(YarnConfiguration.RESOURCE_TYPES, "yarn.io/gpu,yarn.io/fpga,licence");
        ResourceUtils.resetResourceTypes(conf);
        Resource resource = Resource.newInstance(1536, 3, Map.of("yarn.io/gpu", 2L, "yarn.io/fpga", 1L));
        Wire.Size size = Sizes.toHeddle(resource);
        assertThat(size).isEqualTo(new Wire.Size(3000L, 1536L, 2L, Map.of("yarn.io_fpga", 1L, "licence", 0L)));
        assertThat(Sizes.toYarn(size)).isEqualTo(resource);
    }
}
