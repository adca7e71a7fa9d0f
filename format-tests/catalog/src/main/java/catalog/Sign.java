package catalog;

import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import org.apache.paimon.rest.RESTApi;
import org.apache.paimon.rest.ResourcePaths;
import org.apache.paimon.rest.auth.DLFDefaultSigner;
import org.apache.paimon.rest.auth.DLFOpenApiSigner;
import org.apache.paimon.rest.auth.DLFOpenApiV4Signer;
import org.apache.paimon.rest.auth.DLFRequestSigner;
import org.apache.paimon.rest.auth.DLFToken;
import org.apache.paimon.rest.auth.RESTAuthParameter;

/** Prints seeded requests, each with its path and its headers as Paimon makes them. */
public final class Sign {
    private static final int[] ODD = "abcXYZ019 +%&=?#/$*~._-:;,'\"\\éß中😀".codePoints().toArray();
    private static final List<String> ENDPOINTS =
            List.of("config", "databases", "tables", "table", "snapshot", "token", "view", "auth");
    private static final List<String> PARAMETERS = List.of("maxResults", "pageToken", "warehouse");

    private final Random random;

    private Sign(long seed) {
        random = new Random(seed);
    }

    public static void main(String[] arguments) throws Exception {
        Sign sign = new Sign(Long.parseLong(arguments[0]));
        for (int number = 0; number < Integer.parseInt(arguments[1]); number++) {
            System.out.println(RESTApi.toJson(sign.request(number)));
        }
    }

    private Map<String, Object> request(int number) throws Exception {
        String region = random.nextBoolean() ? "cn-hangzhou" : "ap-southeast-1";
        String host = random.nextBoolean() ? region + ".example" : "127.0.0.1:8080";
        DLFRequestSigner signer =
                List.of(new DLFDefaultSigner(region), new DLFOpenApiSigner(), new DLFOpenApiV4Signer(region))
                        .get(number % 3);
        String endpoint = ENDPOINTS.get(random.nextInt(ENDPOINTS.size()));
        String prefix = text();
        String database = text();
        String table = text();
        String path = path(new ResourcePaths(prefix), endpoint, database, table);
        Map<String, String> query = new TreeMap<>();
        for (String name : PARAMETERS) {
            if (random.nextInt(3) == 0) {
                query.put(name, random.nextInt(5) == 0 ? "" : text());
            }
        }
        boolean hasBody = endpoint.equals("auth");
        String method = hasBody ? "POST" : "GET";
        String body = hasBody ? RESTApi.toJson(Map.of("select", List.of(text()))) : "";
        String securityToken = random.nextBoolean() ? "dummy+" + random.nextInt(1000) + "/==" : null;
        DLFToken token = new DLFToken("id" + random.nextInt(1000), "dummy" + text(), securityToken, null);
        Instant time = Instant.ofEpochMilli(random.nextLong(4_000_000_000_000L));

        Map<String, String> headers = signer.signHeaders(body, time, securityToken, host);
        RESTAuthParameter signed = new RESTAuthParameter(path, query, method, body);
        headers.put("Authorization", signer.authorization(signed, token, host, headers));

        Map<String, Object> request = new TreeMap<>();
        request.putAll(Map.of("signer", signer.identifier(), "region", region, "host", host, "key", token));
        request.putAll(Map.of("endpoint", endpoint, "prefix", prefix, "database", database, "table", table));
        request.putAll(Map.of("method", method, "query", query, "body", body, "millis", time.toEpochMilli()));
        request.putAll(Map.of("path", path, "headers", headers));
        return request;
    }

    private static String path(ResourcePaths paths, String endpoint, String database, String table) {
        return switch (endpoint) {
            case "config" -> ResourcePaths.config();
            case "databases" -> paths.databases();
            case "tables" -> paths.tables(database);
            case "table" -> paths.table(database, table);
            case "snapshot" -> paths.tableSnapshot(database, table);
            case "token" -> paths.tableToken(database, table);
            case "view" -> paths.view(database, table);
            default -> paths.authTable(database, table);
        };
    }

    private String text() {
        StringBuilder text = new StringBuilder();
        for (int left = 1 + random.nextInt(8); left > 0; left--) {
            text.appendCodePoint(ODD[random.nextInt(ODD.length)]);
        }
        return text.toString();
    }
}
