package catalog;

import java.lang.reflect.Field;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.HashMap;
import java.util.Map;
import org.apache.paimon.Snapshot;
import org.apache.paimon.catalog.Database;
import org.apache.paimon.catalog.Identifier;
import org.apache.paimon.catalog.TableMetadata;
import org.apache.paimon.rest.RESTApi;
import org.apache.paimon.rest.RESTCatalogServer;
import org.apache.paimon.rest.RESTToken;
import org.apache.paimon.rest.auth.AuthProvider;
import org.apache.paimon.rest.auth.DLFDefaultSigner;
import org.apache.paimon.rest.auth.DLFToken;
import org.apache.paimon.rest.auth.RESTAuthParameter;
import org.apache.paimon.rest.responses.ConfigResponse;
import org.apache.paimon.schema.TableSchema;

/**
 * Paimon's REST test server, with two copies of a table in MinIO. The keys to both stop working after a few seconds.
 * Those to `shop.expiring` say so, and those to `shop.revoked` claim to last a day. The latest snapshot of both is
 * the last but one of the folder.
 *
 * <p>It prints its URL, and then the settings of each key that it issues, as a line of JSON.
 */
public final class Serve implements AuthProvider {
    private static final String DATABASE = "shop";
    private static final String EXPIRING = "expiring";
    private static final String REVOKED = "revoked";
    private static final Duration LIFETIME = Duration.ofSeconds(4);
    /** More than fit on one page of a listing. */
    private static final int OTHER_DATABASES = 150;

    private static final DLFToken CLIENTS_KEY = new DLFToken("dummy-id", "dummy-secret", null, null);

    private final Minio minio = new Minio();
    private final RESTCatalogServer server;

    private Serve(Path scratch) {
        Map<String, String> defaults = Map.of("prefix", "paimon", "data-token.enabled", "true");
        server = new RESTCatalogServer(scratch.toUri().toString(), this, new ConfigResponse(defaults, Map.of()), "lake");
    }

    public static void main(String[] arguments) throws Exception {
        Path scratch = Files.createTempDirectory("catalog");
        Serve serve = new Serve(scratch);
        serve.addDatabase(DATABASE);
        for (int number = 0; number < OTHER_DATABASES; number++) {
            serve.addDatabase("other_" + number);
        }
        serve.addTable(EXPIRING, Path.of(arguments[0]));
        serve.addTable(REVOKED, Path.of(arguments[0]));
        serve.server.start();
        System.out.println(serve.server.getUrl());

        System.in.readAllBytes();
        serve.server.shutdown();
        Files.delete(scratch);
    }

    private void addDatabase(String name) throws ReflectiveOperationException {
        records("databaseStore").put(name, Database.of(name));
    }

    private void addTable(String name, Path folder) throws Exception {
        minio.upload(folder, name);
        TableSchema schema = TableSchema.fromJson(Files.readString(folder.resolve("schema/schema-0")));
        Map<String, String> options = new HashMap<>(schema.options());
        options.put("path", "s3://" + Minio.BUCKET + "/" + name);
        Identifier table = Identifier.create(DATABASE, name);
        records("tableMetadataStore").put(table.getFullName(), new TableMetadata(schema.copy(options), false, name));

        long latest = Long.parseLong(Files.readString(folder.resolve("snapshot/LATEST")).trim()) - 1;
        Snapshot snapshot = Snapshot.fromJson(Files.readString(folder.resolve("snapshot/snapshot-" + latest)));
        server.setTableSnapshot(table, snapshot, 0, 0, 0, 0);
    }

    /** The server itself makes tables only on the local disk. */
    @SuppressWarnings("unchecked")
    private Map<String, Object> records(String name) throws ReflectiveOperationException {
        Field field = RESTCatalogServer.class.getDeclaredField(name);
        field.setAccessible(true);
        return (Map<String, Object>) field.get(server);
    }

    /** The server calls this before it answers any request, and compares the result with the request's signature. */
    @Override
    public Map<String, String> mergeAuthHeader(Map<String, String> headers, RESTAuthParameter request) {
        try {
            String[] segments = request.resourcePath().split("/");
            if (segments[segments.length - 1].equals("token")) {
                issueKeys(segments[segments.length - 2]);
            }
            String signature = new DLFDefaultSigner("cn-hangzhou").authorization(request, CLIENTS_KEY, "", headers);
            return Map.of("Authorization", signature);
        } catch (Exception error) {
            error.printStackTrace();
            throw new IllegalStateException(error);
        }
    }

    private void issueKeys(String table) throws Exception {
        Instant end = Instant.now().plus(LIFETIME).truncatedTo(ChronoUnit.SECONDS);
        Map<String, String> keys = minio.issue(table, end);
        Instant claimedEnd = table.equals(REVOKED) ? end.plus(Duration.ofDays(1)) : end;
        server.setDataToken(Identifier.create(DATABASE, table), new RESTToken(keys, claimedEnd.toEpochMilli()));
        System.out.println(RESTApi.toJson(Map.of("table", table, "settings", keys)));
    }
}
