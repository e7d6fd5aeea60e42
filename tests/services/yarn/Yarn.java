import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;

import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.MiniYARNCluster;
import org.apache.zookeeper.server.ServerCnxnFactory;
import org.apache.zookeeper.server.ZooKeeperServer;

import java.io.File;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * A ResourceManager, a NodeManager and the ZooKeeper that YARN's services need, on loopback, in the
 * working folder. Its argument is the URL of an HDFS. It writes its clients' settings to `conf`,
 * prints the URL of its web server, and ends with stdin, as do its containers.
 */
public final class Yarn {
    public static void main(String[] arguments) {
        Runtime.getRuntime().addShutdownHook(new Thread(Yarn::end));
        try {
            start(arguments[0]);
            System.in.readAllBytes();
        } catch (Throwable error) {
            error.printStackTrace();
        }
        end();
    }

    private static void start(String hdfs) throws Exception {
        File data = new File("zookeeper");
        ServerCnxnFactory zooKeeper =
                ServerCnxnFactory.createFactory(new InetSocketAddress("127.0.0.1", 0), 0);
        zooKeeper.startup(new ZooKeeperServer(data, data, 10_000));

        Configuration site = new Configuration(false);
        site.set("fs.defaultFS", hdfs);
        site.set("dfs.replication", "1");
        site.set("hadoop.registry.zk.quorum", "127.0.0.1:" + zooKeeper.getLocalPort());
        site.set("yarn.webapp.api-service.enable", "true");
        site.set("yarn.is.minicluster", "true");
        site.set("yarn.service.am.java.opts", "-Xmx128m");
        site.set("yarn.minicluster.yarn.nodemanager.resource.memory-mb", "16384");
        // A full disk must not fail a test. The mini cluster checks no memory by itself.
        site.set("yarn.nodemanager.disk-health-checker.enable", "false");
        site.set(YarnConfiguration.NM_MAX_PER_DISK_UTILIZATION_PERCENTAGE, "100");
        site.set("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", "200");
        site.set("yarn.nodemanager.env-whitelist", "JDK_JAVA_OPTIONS,HADOOP_CONF_DIR,PATH");
        site.set("yarn.nodemanager.admin-env", "JAVA_HOME=" + System.getProperty("java.home"));
        site.set("yarn.scheduler.capacity.root.queues", "default");
        site.set("yarn.scheduler.capacity.root.default.capacity", "100");
        site.set(
                "yarn.scheduler.capacity.resource-calculator",
                "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator");
        save(site);

        MiniYARNCluster cluster = new MiniYARNCluster("yarn", 1, 1, 1, false);
        cluster.init(new YarnConfiguration());
        cluster.start();
        for (String service : new String[] {"address", "scheduler.address", "webapp.address"}) {
            String key = "yarn.resourcemanager." + service;
            site.set(key, cluster.getConfig().get(key));
        }
        save(site);
        // The server of `yarn app` has read the file before the ports were known.
        Configuration.reloadExistingConfigurations();
        System.out.println("http://" + site.get("yarn.resourcemanager.webapp.address"));
    }

    private static void save(Configuration site) throws Exception {
        for (String name : new String[] {"core", "yarn", "hdfs"}) {
            Path draft = Path.of("conf/draft");
            try (OutputStream file = Files.newOutputStream(draft)) {
                site.writeXml(file);
            }
            // The cluster may be reading it.
            Files.move(draft, draft.resolveSibling(name + "-site.xml"), ATOMIC_MOVE);
        }
    }

    private static void end() {
        ProcessHandle.current().descendants().forEach(ProcessHandle::destroyForcibly);
        Runtime.getRuntime().halt(0);
    }
}
