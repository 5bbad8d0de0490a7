package heddle.yarn.peer;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.attribute.PosixFilePermissions;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;

/**
 * The local disk, for the state store. Hadoop's jars come without its native library, and without that it would start
 * a `chmod` process for every file that it writes.
 */
final class UnforkedFileSystem extends LocalFileSystem {
    UnforkedFileSystem() {
        super(new RawLocalFileSystem() {
            @Override
            public void setPermission(Path path, FsPermission permission) throws IOException {
                var permissions = PosixFilePermissions.fromString(permission.toString());
                Files.setPosixFilePermissions(pathToFile(path).toPath(), permissions);
            }
        });
    }
}
