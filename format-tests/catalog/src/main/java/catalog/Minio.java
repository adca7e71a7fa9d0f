package catalog;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** The server that `.ci/with-s3` starts. curl signs the requests. */
final class Minio {
    static final String BUCKET = "lake";

    /** MinIO's sessions last a quarter of an hour at least, so it is this policy that ends one sooner. */
    private static final String POLICY =
            """
            {"Version": "2012-10-17", "Statement": [{
                "Effect": "Allow",
                "Action": ["s3:GetObject", "s3:ListBucket"],
                "Resource": ["arn:aws:s3:::%1$s", "arn:aws:s3:::%1$s/%2$s/*"],
                "Condition": {"DateLessThan": {"aws:CurrentTime": "%3$s"}}}]}""";

    private final String endpoint = System.getenv("AWS_ENDPOINT_URL");

    Minio() {
        if (endpoint == null || !endpoint.startsWith("http://127.0.0.1:")) {
            throw new IllegalStateException("this writes, so only to a server on loopback");
        }
    }

    /** Copies all files below a folder to keys that start with the prefix. */
    void upload(Path folder, String prefix) throws IOException, InterruptedException {
        List<String> arguments = new ArrayList<>(List.of("--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"));
        try (Stream<Path> paths = Files.walk(folder)) {
            for (Path file : paths.filter(Files::isRegularFile).toList()) {
                String key = prefix + "/" + folder.relativize(file).toString().replace("=", "%3D");
                arguments.addAll(List.of("--upload-file", file.toString(), endpoint + "/" + BUCKET + "/" + key));
            }
        }
        curl("s3", arguments);
    }

    /** Settings with keys that read the objects below the prefix, up to a whole second. */
    Map<String, String> issue(String prefix, Instant end) throws IOException, InterruptedException {
        String policy = "Policy=" + POLICY.formatted(BUCKET, prefix, end);
        String answer =
                curl("sts", List.of("--data", "Action=AssumeRole&Version=2011-06-15", "--data-urlencode", policy, endpoint));
        return Map.of(
                "s3.endpoint", endpoint,
                "s3.access-key", element(answer, "AccessKeyId"),
                "s3.secret-key", element(answer, "SecretAccessKey"),
                "s3.session.token", element(answer, "SessionToken"));
    }

    private static String curl(String service, List<String> arguments) throws IOException, InterruptedException {
        String user = System.getenv("AWS_ACCESS_KEY_ID") + ":" + System.getenv("AWS_SECRET_ACCESS_KEY");
        List<String> command = new ArrayList<>(List.of("curl", "--silent", "--fail-early", "--fail-with-body"));
        command.addAll(List.of("--user", user, "--aws-sigv4", "aws:amz:us-east-1:" + service));
        command.addAll(arguments);
        Process curl = new ProcessBuilder(command).start();
        String answer = new String(curl.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        if (curl.waitFor() != 0) {
            throw new IOException("MinIO has refused: " + answer);
        }
        return answer;
    }

    private static String element(String xml, String name) throws IOException {
        Matcher found = Pattern.compile("<" + name + ">([^<]+)<").matcher(xml);
        if (!found.find()) {
            throw new IOException("MinIO's answer has no " + name);
        }
        return found.group(1);
    }
}
