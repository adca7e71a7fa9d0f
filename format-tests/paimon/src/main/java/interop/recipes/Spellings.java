package interop.recipes;

import static java.util.stream.IntStream.range;

import interop.AppendDeletes;
import interop.Fixture;
import interop.Recipes;
import interop.Source;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.format.DateTimeFormatter;
import java.util.List;
import java.util.function.UnaryOperator;
import org.apache.paimon.utils.PartitionPathUtils;

/** Partition folders as other writers spell them. Java reads its own spelling, and then the files are moved. */
public final class Spellings {
    private static final DateTimeFormatter MOMENT = DateTimeFormatter.ofPattern("uuuu-MM-dd HH:mm:ss.SSS");

    public static void addTo(Recipes recipes) {
        recipes.add("spellings_python", Spellings::python);
        recipes.add("spellings_zoned", Spellings::zoned);
        // A JDK before 19 prints these with more digits than they need, and nothing has to be moved.
        recipes.add("spellings_float", table -> table
                .partitionedBy("f32", "f64")
                .create("id INT, f32 FLOAT, f64 DOUBLE")
                .fill("f32", Source.inTurn("123456789", "2e9", "0.5"))
                .fill("f64", Source.inTurn("2e23", "1e23"))
                .insert(range(0, 600)));
    }

    /** File indexes and deletion vectors lie beside the data files, and move with them. */
    private static void python(Fixture table) throws Exception {
        table.partitionedBy("day", "slot").options(
                "deletion-vectors.enabled=true",
                "index-file-in-data-file-dir=true",
                "file-index.bitmap.columns=text,amount",
                "file-index.in-manifest-threshold=1 b");
        table.create("id INT, day DATE, slot STRING, amount INT, text STRING");
        table.fill("day", Source.inTurn("2025-03-01", "1969-07-20"));
        table.fill("slot", Source.inTurn("10:30", "a/b", "50%"));
        table.insert(range(0, 3000));
        AppendDeletes.commit(table.open(), position -> position % 7 == 0);
        table.afterAnswers(() -> respell(table, name -> name.startsWith("day=")
                ? "day=" + LocalDate.ofEpochDay(Long.parseLong(name.substring("day=".length())))
                : PartitionPathUtils.unescapePathName(name)));
    }

    /** In Shanghai's spelling, one partition has the folder that UTC gives to the next. */
    private static void zoned(Fixture table) throws Exception {
        table.partitionedBy("at").options("partition.legacy-name=false").create("id INT, at TIMESTAMP_LTZ(3)");
        table.fill("at", Source.inTurn("2024-01-02 00:00:00", "2024-01-02 08:00:00", "2024-01-02 16:00:00"));
        table.insert(range(0, 600));
        table.afterAnswers(() -> respell(table, name -> {
            var utc = LocalDateTime.parse(PartitionPathUtils.unescapePathName(name.substring("at=".length())), MOMENT);
            return "at=" + utc.plusHours(8).format(MOMENT).replace(":", "%3A");
        }));
    }

    /** Moves every file to where {@code spell} puts each of its partition's folders. */
    private static void respell(Fixture table, UnaryOperator<String> spell) throws Exception {
        Path root = table.folder.resolve("table");
        List<Path> files;
        try (var all = Files.walk(root)) {
            files = all.filter(Files::isRegularFile).toList();
        }
        for (Path file : files) {
            Path target = root;
            for (Path part : root.relativize(file)) {
                String name = part.toString();
                target = target.resolve(name.contains("=") ? spell.apply(name) : name);
            }
            Files.createDirectories(target.getParent());
            Files.move(file, target);
        }
    }
}
