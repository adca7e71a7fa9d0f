package interop.twins;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.ObjectMapper;

/** Runs pagehop's example {@code compact}. */
record Compactor(Path program) {
    /** The compaction would change a row, and was not allowed to. */
    static final class Refusal extends IOException {
        Refusal(String message) {
            super(message);
        }
    }

    /** Returns the JSON that it prints. */
    JsonNode run(Path table, String bucket, Path out, List<String> flags) throws IOException, InterruptedException {
        var command = new ArrayList<>(List.of(program.toString(), table.toString(), bucket, out.toString()));
        command.addAll(flags);
        Process process = new ProcessBuilder(command).start();
        byte[] printed = process.getInputStream().readAllBytes();
        String error = new String(process.getErrorStream().readAllBytes(), StandardCharsets.UTF_8);
        if (process.waitFor() == 0) {
            return new ObjectMapper().readTree(printed);
        }
        Check.that(!Files.exists(out), "a failed compaction has left " + out);
        if (error.contains("would change the row")) {
            throw new Refusal(error);
        }
        throw new IOException(String.join(" ", command) + "\n" + error);
    }
}
