package heddle.yarn.conformance;

import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.Extension;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.ParameterContext;
import org.junit.jupiter.api.extension.ParameterResolver;
import org.junit.jupiter.api.extension.TestTemplateInvocationContext;
import org.junit.jupiter.api.extension.TestTemplateInvocationContextProvider;

/** Starts each system once for the whole suite, and gives every test an empty cluster. */
final class Systems implements TestTemplateInvocationContextProvider {
    @Override
    public boolean supportsTestTemplate(ExtensionContext test) {
        return true;
    }

    @Override
    public Stream<TestTemplateInvocationContext> provideTestTemplateInvocationContexts(ExtensionContext test) {
        Run heddle = new Run("Heddle", HeddleCluster::new);
        return test.getRequiredTestMethod().isAnnotationPresent(OnHeddle.class)
                ? Stream.of(heddle)
                : Stream.of(new Run("YARN", YarnCluster::new), heddle);
    }

    private record Run(String system, Callable<Cluster> start)
            implements TestTemplateInvocationContext, ParameterResolver, AfterEachCallback {
        @Override
        public String getDisplayName(int index) {
            return system;
        }

        @Override
        public List<Extension> getAdditionalExtensions() {
            return List.of(this);
        }

        @Override
        public boolean supportsParameter(ParameterContext parameter, ExtensionContext test) {
            Class<?> type = parameter.getParameter().getType();
            return type == App.class || Cluster.class.isAssignableFrom(type);
        }

        @Override
        public Object resolveParameter(ParameterContext parameter, ExtensionContext test) {
            return parameter.getParameter().getType() == App.class
                    ? unchecked(() -> App.registered(cluster(test), context -> {}))
                    : cluster(test);
        }

        @Override
        public void afterEach(ExtensionContext test) throws Exception {
            Cluster cluster = cluster(test);
            App.endAll();
            for (String node : List.of("a", "b", "c"))
                Await.equal(() -> cluster.report(node).getNumContainers(), 0);
            for (String node : List.of("a", "b"))
                if (cluster.report(node).getCapability().getMemorySize() != 8 * Cluster.GB)
                    cluster.resize(node, 8 * Cluster.GB, -1);
            if (cluster instanceof HeddleCluster heddle) heddle.configure("");
            else cluster.expireGrantsSoon(false);
        }

        private Cluster cluster(ExtensionContext test) {
            return test.getRoot()
                    .getStore(ExtensionContext.Namespace.GLOBAL)
                    .getOrComputeIfAbsent(
                            system,
                            key -> unchecked(() -> {
                                Loopback.writeHosts();
                                return start.call();
                            }),
                            Cluster.class);
        }

        private static <T> T unchecked(Callable<T> work) {
            try {
                return work.call();
            } catch (Exception failure) {
                throw new IllegalStateException(failure);
            }
        }
    }
}
