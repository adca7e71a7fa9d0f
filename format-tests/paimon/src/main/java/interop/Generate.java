package interop;

import interop.recipes.*;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.apache.paimon.utils.FileIOUtils;
import org.apache.paimon.utils.JsonSerdeUtil;

/** Writes tables, Java's reading of them, and the {@code index.json} that lists both. */
public final class Generate {
    public static void main(String[] arguments) throws IOException {
        if (arguments.length < 2) {
            System.err.println("usage: generate OUT SEED [NAME...] | generate --samples OUT | generate --plan TABLE OUT");
            System.exit(2);
        }
        if (arguments[0].equals("--plan") && arguments.length == 3) {
            Splits.writeLatest(arguments[1], Path.of(arguments[2]));
            System.exit(0);
        }
        boolean complete;
        if (arguments[0].equals("--samples")) {
            complete = write(Recipes.of(Samples::addTo), Path.of(arguments[1]), 0);
        } else {
            var names = List.of(arguments).subList(2, arguments.length);
            var recipes = names.isEmpty() ? seeded() : seeded().only(names);
            complete = write(recipes, Path.of(arguments[0]), Long.parseLong(arguments[1]));
        }
        System.exit(complete ? 0 : 1);
    }

    private static Recipes seeded() {
        return Recipes.of(
                Types::addTo,
                DeletionVectors::addTo,
                FileIndexes::addTo,
                Layouts::addTo,
                Options::addTo,
                Spellings::addTo,
                Versions::addTo,
                Changes::addTo,
                Partitions::addTo,
                Evolution::addTo,
                Casts::addTo,
                Altered::addTo,
                Migrated::addTo,
                Deduplicate::addTo,
                PartialUpdate::addTo,
                Aggregation::addTo);
    }

    /** Goes on past a table that fails, so that one run reports them all. */
    private static boolean write(Recipes recipes, Path out, long seed) throws IOException {
        Files.createDirectories(out);
        var index = new ArrayList<Object>();
        for (String name : recipes.names()) {
            Path folder = out.toAbsolutePath().normalize().resolve(name);
            FileIOUtils.deleteDirectory(folder.toFile());
            // A table has its own random numbers, so it comes out the same when written alone.
            try (var fixture = new Fixture(folder, new Random(seed * 1_000_003 + name.hashCode()))) {
                recipes.named(name).build(fixture);
                index.add(fixture.writeAnswers());
                replace(out.resolve("index.json"), JsonSerdeUtil.toJson(index) + "\n");
            } catch (Exception failure) {
                System.err.printf("table %s, seed %d: ", name, seed);
                failure.printStackTrace();
            }
        }
        return index.size() == recipes.names().size();
    }

    private static void replace(Path file, String text) throws IOException {
        Path draft = Files.writeString(file.resolveSibling(file.getFileName() + ".tmp"), text);
        Files.move(draft, file, StandardCopyOption.ATOMIC_MOVE);
    }
}
