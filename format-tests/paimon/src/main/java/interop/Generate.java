package interop;

import interop.recipes.*;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.TimeZone;
import org.apache.paimon.utils.FileIOUtils;
import org.apache.paimon.utils.JsonSerdeUtil;

/** Writes tables, Java's reading of them, and the {@code index.json} that lists both. */
public final class Generate {
    public static void main(String[] arguments) throws Exception {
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
                Aggregation::addTo,
                Formats::addTo,
                RowTracking::addTo,
                DataEvolution::addTo,
                Variants::addTo,
                Blobs::addTo,
                SecondBranches::addTo,
                SystemTables::addTo,
                Clustering::addTo,
                ManifestBuckets::addTo,
                WideBitmaps::addTo);
    }

    /** Goes on past a table that fails, so that one run reports them all. */
    private static boolean write(Recipes recipes, Path out, long seed) throws Exception {
        Files.createDirectories(out);
        var index = new ArrayList<Object>();
        for (var zoned : recipes.namesByZone().entrySet()) {
            if (zoned.getKey().equals(TimeZone.getDefault().getID())) {
                zoned.getValue().forEach(name -> writeTable(recipes, name, out, seed).ifPresent(index::add));
            } else {
                index.addAll(writeInZone(zoned.getKey(), zoned.getValue(), out, seed));
            }
        }
        replace(out.resolve("index.json"), JsonSerdeUtil.toJson(index) + "\n");
        return index.size() == recipes.names().size();
    }

    /** Returns the table's entry for the index, unless it fails. */
    private static Optional<Object> writeTable(Recipes recipes, String name, Path out, long seed) {
        Path folder = out.toAbsolutePath().normalize().resolve(name);
        // A table has its own random numbers, so it comes out the same when written alone.
        try (var fixture = new Fixture(folder, new Random(seed * 1_000_003 + name.hashCode()))) {
            FileIOUtils.deleteDirectory(folder.toFile());
            recipes.named(name).build(fixture);
            return Optional.of(fixture.writeAnswers());
        } catch (Exception failure) {
            System.err.printf("table %s, seed %d: ", name, seed);
            failure.printStackTrace();
            return Optional.empty();
        }
    }

    /** Paimon keeps the default zone in constants, so another zone takes another JVM. Returns that one's index. */
    private static List<?> writeInZone(String zone, List<String> names, Path out, long seed) throws Exception {
        var command = new ArrayList<String>();
        command.add(ProcessHandle.current().info().command().orElseThrow());
        command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
        command.addAll(List.of("-Duser.timezone=" + zone, "-cp", System.getProperty("java.class.path")));
        command.addAll(List.of(Generate.class.getName(), out.toString(), Long.toString(seed)));
        command.addAll(names);

        Path index = out.resolve("index.json");
        Files.deleteIfExists(index);
        new ProcessBuilder(command).inheritIO().start().waitFor();
        return JsonSerdeUtil.fromJson(Files.readString(index), List.class);
    }

    private static void replace(Path file, String text) throws IOException {
        Path draft = Files.writeString(file.resolveSibling(file.getFileName() + ".tmp"), text);
        Files.move(draft, file, StandardCopyOption.ATOMIC_MOVE);
    }
}
