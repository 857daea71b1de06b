import java.io.FileOutputStream;
import java.io.PrintStream;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.YarnApplicationState;
import org.apache.hadoop.yarn.client.api.AMRMClient;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/** A YARN application whose master sends heartbeats for ever, and its client. */
public class LongRunner {
  public static void main(String[] args) throws Exception {
    switch (args[0]) {
      case "submit" -> submit(client(), args[1]);
      case "master" -> beat(args[1]);
      default -> report(client());
    }
    System.exit(0);
  }

  private static YarnClient client() {
    YarnClient client = YarnClient.createYarnClient();
    client.init(new YarnConfiguration());
    client.start();
    return client;
  }

  private static void submit(YarnClient client, String command) throws Exception {
    ApplicationSubmissionContext context = client.createApplication().getApplicationSubmissionContext();
    context.setApplicationName("long-runner");
    context.setMaxAppAttempts(1);
    context.setResource(Resource.newInstance(1024, 1));
    List<String> commands = List.of(command + " 2><LOG_DIR>/stderr");
    context.setAMContainerSpec(
        ContainerLaunchContext.newInstance(Map.of(), Map.of(), commands, null, null, null));
    ApplicationId id = client.submitApplication(context);
    for (; ; Thread.sleep(200)) {
      ApplicationReport report = client.getApplicationReport(id);
      if (report.getYarnApplicationState() == YarnApplicationState.RUNNING) break;
      if (report.getFinishTime() > 0) throw new IllegalStateException(report.getDiagnostics());
    }
    System.out.println(id);
  }

  private static void report(YarnClient client) throws Exception {
    for (ApplicationReport report : client.getApplications()) {
      int attempt = report.getCurrentApplicationAttemptId().getAttemptId();
      System.out.println(report.getApplicationId() + " " + report.getYarnApplicationState() + " " + attempt);
    }
  }

  private static void beat(String file) throws Exception {
    AMRMClient<AMRMClient.ContainerRequest> manager = AMRMClient.createAMRMClient();
    manager.init(new YarnConfiguration());
    manager.start();
    manager.registerApplicationMaster("", -1, "");
    try (PrintStream heartbeats = new PrintStream(new FileOutputStream(file, true), true)) {
      for (; ; Thread.sleep(200)) {
        manager.allocate(0);
        heartbeats.println(ProcessHandle.current().pid() + " " + System.currentTimeMillis());
      }
    }
  }
}
