import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.time.Instant;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;

/** Every ten minutes, copies what its own metrics port serves into the config map `clock`. */
public class Clock {
    static final Path ACCOUNT = Path.of("/var/run/secrets/kubernetes.io/serviceaccount");

    static SSLContext trustInTheCluster() throws Exception {
        var authority = Files.newInputStream(ACCOUNT.resolve("ca.crt"));
        var store = KeyStore.getInstance(KeyStore.getDefaultType());
        store.load(null, null);
        store.setCertificateEntry("cluster", CertificateFactory.getInstance("X.509").generateCertificate(authority));
        var trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        trust.init(store);
        var context = SSLContext.getInstance("TLS");
        context.init(null, trust.getTrustManagers(), null);
        return context;
    }

    static void serveMetrics() throws Exception {
        long started = System.nanoTime();
        var server = HttpServer.create(new InetSocketAddress(8080), 0);
        server.createContext("/metrics", exchange -> {
            var metrics = "{\"date\": \"%.16s\", \"minutesUp\": \"%d\"}"
                    .formatted(Instant.now(), Math.round((System.nanoTime() - started) / 60e9));
            exchange.sendResponseHeaders(200, metrics.length());
            exchange.getResponseBody().write(metrics.getBytes());
            exchange.close();
        });
        server.start();
    }

    public static void main(String[] arguments) throws Exception {
        serveMetrics();
        var client = HttpClient.newBuilder().sslContext(trustInTheCluster()).build();
        var map = URI.create("https://%s:%s/api/v1/namespaces/%s/configmaps/clock".formatted(
                System.getenv("KUBERNETES_SERVICE_HOST"),
                System.getenv("KUBERNETES_SERVICE_PORT"),
                Files.readString(ACCOUNT.resolve("namespace"))));
        var scrape = HttpRequest.newBuilder(URI.create("http://localhost:8080/metrics")).build();
        while (true) {
            var metrics = client.send(scrape, BodyHandlers.ofString()).body();
            var patch = HttpRequest.newBuilder(map)
                    .header("Authorization", "Bearer " + Files.readString(ACCOUNT.resolve("token")))
                    .header("Content-Type", "application/merge-patch+json")
                    .method("PATCH", HttpRequest.BodyPublishers.ofString("{\"data\": " + metrics + "}"));
            client.send(patch.build(), BodyHandlers.discarding());
            Thread.sleep(600_000);
        }
    }
}
