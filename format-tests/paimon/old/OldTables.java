import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.paimon.data.BinaryString;
import org.apache.paimon.data.Decimal;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.data.Timestamp;
import org.apache.paimon.data.serializer.InternalRowSerializer;
import org.apache.paimon.disk.IOManager;
import org.apache.paimon.fs.local.LocalFileIO;
import org.apache.paimon.schema.Schema;
import org.apache.paimon.schema.SchemaManager;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.FileStoreTableFactory;
import org.apache.paimon.types.DataTypes;
import org.apache.paimon.types.RowKind;
import org.apache.paimon.utils.FileIOUtils;

/**
 * Writes tiny tables with ORC and Parquet manifests, which only older releases have, and that release's reading of
 * them. It keeps to the part of the API that is the same from 0.8 to 1.3.
 */
public final class OldTables {
    private static final int KEYS = 120;

    private final Path folder;
    private final IOManager scratch;

    private OldTables(Path folder, IOManager scratch) {
        this.folder = folder;
        this.scratch = scratch;
    }

    /** The arguments are the table's folder and the format of its manifests. */
    public static void main(String[] arguments) throws Exception {
        try (var scratch = IOManager.create(System.getProperty("java.io.tmpdir"))) {
            var tables = new OldTables(Path.of(arguments[0]).toAbsolutePath(), scratch);
            tables.writeAnswer(tables.writeTable(arguments[1]));
        }
        System.exit(0);
    }

    /** Each write is compacted at once, so the manifests have DELETE entries and there is an index manifest. */
    private FileStoreTable writeTable(String manifestFormat) throws Exception {
        Schema schema = columns()
                .partitionKeys("part")
                .primaryKey("part", "id")
                .option("bucket", "1")
                .option("deletion-vectors.enabled", "true")
                .option("num-sorted-run.compaction-trigger", "10")
                .option("compaction.max-size-amplification-percent", "1000000")
                .option("compaction.size-ratio", "-100")
                .option("manifest.format", manifestFormat)
                .build();
        FileStoreTable table = create(folder.resolve("table"), schema);
        write(table, IntStream.range(0, KEYS).mapToObj(id -> row(RowKind.INSERT, id, "first")).toList());
        write(table, IntStream.range(0, KEYS / 7)
                .mapToObj(n -> row(n % 3 == 0 ? RowKind.DELETE : RowKind.INSERT, n * 7, "second"))
                .toList());
        return table;
    }

    /** The API of file formats differs between releases, so the answer is written as the one file of another table. */
    private void writeAnswer(FileStoreTable table) throws Exception {
        var builder = table.newReadBuilder();
        var serializer = new InternalRowSerializer(table.rowType());
        var rows = new ArrayList<InternalRow>();
        builder.newRead().createReader(builder.newScan().plan())
                .forEachRemaining(row -> rows.add(serializer.copy(row)));

        Path copy = Files.createTempDirectory("answer");
        write(create(copy, columns().option("file.format", "parquet").build()), rows);
        try (var files = Files.list(copy.resolve("bucket-0"))) {
            Path expected = Files.createDirectories(folder.resolve("expected"));
            Files.copy(files.findFirst().orElseThrow(), expected.resolve("latest.parquet"));
        }
        FileIOUtils.deleteDirectory(copy.toFile());
    }

    private static Schema.Builder columns() {
        return Schema.newBuilder()
                .column("id", DataTypes.INT())
                .column("part", DataTypes.STRING())
                .column("amount", DataTypes.DECIMAL(9, 2))
                .column("text", DataTypes.STRING())
                .column("moment", DataTypes.TIMESTAMP(6));
    }

    private static InternalRow row(RowKind kind, int id, String text) {
        return GenericRow.ofKind(
                kind,
                id,
                BinaryString.fromString(id < KEYS / 2 ? "north" : "south"),
                id % 5 == 0 ? null : Decimal.fromUnscaledLong(id * 125L - 3000, 9, 2),
                BinaryString.fromString(text + " " + id),
                Timestamp.fromMicros(1_700_000_000_000_000L + id * 3_600_000_001L));
    }

    private static FileStoreTable create(Path folder, Schema schema) throws Exception {
        var location = new org.apache.paimon.fs.Path(folder.toString());
        new SchemaManager(LocalFileIO.create(), location).createTable(schema);
        return FileStoreTableFactory.create(LocalFileIO.create(), location);
    }

    private void write(FileStoreTable table, List<InternalRow> rows) throws Exception {
        var builder = table.newBatchWriteBuilder();
        try (var write = builder.newWrite(); var commit = builder.newCommit()) {
            write.withIOManager(scratch);
            for (InternalRow row : rows) {
                write.write(row);
            }
            commit.commit(write.prepareCommit());
        }
    }
}
