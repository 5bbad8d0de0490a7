package heddle.yarn.conformance;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Objects;
import org.apache.hadoop.fs.FileUtil;

/** Keeps the suite on this machine: its names, its ports and its files. */
final class Loopback {
    static final String ADDRESS = "127.0.0.1";
    static final Path HOSTS =
            Path.of(Objects.requireNonNull(System.getProperty("jdk.net.hosts.file"), "Run the suite with Maven"));

    private Loopback() {}

    /** Heddle's nodes are left out: the bridge has to cope with names that do not resolve. */
    static void writeHosts() throws IOException {
        String machine = new String(
                        new ProcessBuilder("uname", "-n")
                                .start()
                                .getInputStream()
                                .readAllBytes(),
                        UTF_8)
                .strip();
        Files.writeString(HOSTS, ADDRESS + " localhost " + machine + " yarn-a yarn-b yarn-c yarn-d\n");
    }

    static int freePort() throws IOException {
        try (ServerSocket probe = new ServerSocket(0, 0, InetAddress.getByName(ADDRESS))) {
            return probe.getLocalPort();
        }
    }

    /** An agent that is root runs work as other users, who must be able to reach it. */
    static Path newDirectory() throws IOException {
        Path directory = Files.createTempDirectory("heddle-yarn");
        // For a run that is interrupted. One that ends has closed its clusters by now.
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            ProcessHandle.current().descendants().toList().forEach(ProcessHandle::destroyForcibly);
            FileUtil.fullyDelete(directory.toFile(), true);
        }));
        return Files.setPosixFilePermissions(directory, PosixFilePermissions.fromString("rwxr-xr-x"));
    }

    static void remove(Path directory) throws IOException {
        if (!FileUtil.fullyDelete(directory.toFile(), true)) throw new IOException("Cannot remove " + directory);
    }
}
