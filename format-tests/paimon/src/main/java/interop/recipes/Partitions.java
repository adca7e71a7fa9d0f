package interop.recipes;

import static java.util.stream.IntStream.range;

import interop.Fixture;
import interop.Recipes;
import interop.Source;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.paimon.types.RowKind;

/** Partition folders for each type in both spellings, and partitions that are replaced or dropped. */
public final class Partitions {
    private static final String[] MOMENTS = {
        "2024-01-02 00:00:00", "2024-01-02 03:04:05", "2024-01-02 03:04:00.12", "1969-12-31 23:59:58",
        "2024-01-02 03:04:05.000456", "2024-01-02 03:04:05.123456789", null
    };
    private static final String[] TIMES = {"00:00:00", "03:04:05", "03:04:05.12", "23:59:59.999", null};

    private record Key(String name, String type, String... values) {}

    public static void addTo(Recipes recipes) {
        add(recipes, "date", new Key("day", "DATE", "2024-01-02", "1969-07-20", "1970-01-01", "0987-06-05", null));
        add(recipes, "timestamp", timestamps("TIMESTAMP"));
        add(recipes, "zoned", timestamps("TIMESTAMP_LTZ"));
        add(recipes, "time",
                new Key("time0", "TIME(0)", "00:00:00", "03:04:05", "23:59:59", "12:00:00", null),
                new Key("time3", "TIME(3)", TIMES));
        add(recipes, "number",
                new Key("flag", "BOOLEAN", "true", "false", null),
                new Key("tiny", "TINYINT", "-128", "7"),
                new Key("narrow", "DECIMAL(9, 2)", "0", "-1.5", "1234567.89"),
                new Key("wide", "DECIMAL(30, 10)", "0", "0.0000000001", "-12345678901234567890.5", "100", "1", null));
        add(recipes, "float",
                new Key("f64", "DOUBLE", "1", "-0.0", "0.001", "0.0001", "9999999", "1e7", "-1.25e300", null),
                new Key("f32", "FLOAT", "0.1", "1e10", "-2.5", "3e-5"));
        add(recipes, "string", new Key("odd", "STRING",
                "plain", "a/b", "x=y z", "100%", "%2F", "c:\\d", "\"#'*?{}[]^",
                "tab\t", "é日本😀", "a+b&c", "", " ", null));
        recipes.add("partitions_default_name", table -> write(
                table.options("partition.default-name=none"), new Key("part", "STRING", "a", "none", null)));
        recipes.add("partitions_overwritten", Partitions::overwritten);
    }

    private static Key[] timestamps(String type) {
        return IntStream.of(0, 3, 6, 9)
                .mapToObj(precision -> new Key("ts" + precision, type + "(" + precision + ")", MOMENTS))
                .toArray(Key[]::new);
    }

    private static void add(Recipes recipes, String name, Key... keys) {
        recipes.add("partitions_" + name, table -> write(table.options("partition.legacy-name=false"), keys));
        recipes.add("partitions_" + name + "_legacy",
                table -> write(table.options("partition.legacy-name=true"), keys));
    }

    private static void write(Fixture table, Key... keys) throws Exception {
        String columns = Stream.of(keys).map(key -> key.name + " " + key.type).collect(Collectors.joining(", "));
        table.partitionedBy(Stream.of(keys).map(Key::name).toArray(String[]::new));
        table.create("id INT, " + columns + ", text STRING");
        for (Key key : keys) {
            table.fill(key.name, Source.inTurn(key.values));
        }
        // The second manifest covers one partition, so its statistics can rule it out.
        table.insert(range(0, 1500)).insert(IntStream.of(1500 + table.random.nextInt(100)));
    }

    private static void overwritten(Fixture table) throws Exception {
        table.partitionedBy("part").options("manifest.merge-min-count=4", "manifest.delete-file-drop-stats=true");
        table.create("id INT, part INT, text STRING").fill("part", Source.nth(id -> id / 500));
        table.insert(range(0, 2000)).insert(table.scattered(2000, 20));
        table.write(table.writer().withOverwrite(Map.of("part", "1")), table.rows(range(600, 900), RowKind.INSERT));
        try (var commit = table.writer().newCommit()) {
            commit.truncatePartitions(List.of(Map.of("part", "2")));
        }
        table.insert(range(1400, 1600)).insert(range(2000, 2200));
    }
}
