import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.HdfsConfiguration;

/**
 * An HDFS client. Each write makes one directory, named after its number, and so is one edit in the journal.
 * An acknowledged write is never made again, so a lost one stays lost.
 */
public class Writer {
  private static final Path ROOT = new Path("/writes");

  public static void main(String[] args) throws Exception {
    FileSystem fs = FileSystem.get(new HdfsConfiguration());
    if (args[0].equals("write")) write(fs);
    else System.exit(verify(fs) ? 0 : 1);
  }

  private static void write(FileSystem fs) throws InterruptedException {
    for (long number = 1; ; Thread.sleep(20)) {
      try {
        if (fs.mkdirs(new Path(ROOT, Long.toString(number)))) {
          System.out.println(number++ + " " + System.currentTimeMillis());
        }
      } catch (IOException unacknowledged) {
        System.err.println(unacknowledged);
      }
    }
  }

  private static boolean verify(FileSystem fs) throws IOException {
    Set<String> present =
        Arrays.stream(fs.listStatus(ROOT)).map(one -> one.getPath().getName()).collect(Collectors.toSet());
    List<String> acknowledged =
        new BufferedReader(new InputStreamReader(System.in)).lines().map(line -> line.split(" ")[0]).toList();
    List<String> lost = acknowledged.stream().filter(number -> !present.contains(number)).toList();
    System.out.println(acknowledged.size() + " acknowledged, " + lost.size() + " lost");
    lost.forEach(System.out::println);
    return !acknowledged.isEmpty() && lost.isEmpty();
  }
}
