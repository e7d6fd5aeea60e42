import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.hdfs.MiniDFSCluster;

import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;

/**
 * A NameNode and a DataNode on loopback, in the working folder. It prints its URL, and ends with
 * stdin. Each line there is `restart`, or the words of an `hdfs dfs` command; the answer is what
 * that prints, and then `status N`.
 */
public final class Hdfs {
    public static void main(String[] arguments) throws Exception {
        Configuration settings = new Configuration();
        settings.set("dfs.blocksize", "4m");
        settings.set("dfs.replication", "1");
        settings.set("dfs.namenode.safemode.extension", "0");
        settings.set("dfs.heartbeat.interval", "1");
        MiniDFSCluster cluster =
                new MiniDFSCluster.Builder(settings, new File("hdfs").getAbsoluteFile()).build();
        FsShell shell = new FsShell(cluster.getConfiguration(0));
        System.out.println("hdfs://127.0.0.1:" + cluster.getNameNodePort());
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
        for (String line = requests.readLine(); line != null; line = requests.readLine()) {
            int status = 0;
            if (line.equals("restart")) {
                cluster.restartNameNode(true);
            } else {
                status = shell.run(line.split(" "));
            }
            System.out.println("status " + status);
        }
        Runtime.getRuntime().halt(0);
    }
}
