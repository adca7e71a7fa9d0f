package interop;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.disk.IOManager;
import org.apache.paimon.format.FileFormat;
import org.apache.paimon.options.Options;
import org.apache.paimon.reader.RecordReaderIterator;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.types.ArrayType;
import org.apache.paimon.types.DataType;
import org.apache.paimon.types.RowType;
import org.apache.paimon.utils.InternalRowUtils;

/** Java's reading of a finished table: of every snapshot, tag and branch, and at chosen times. */
public final class Answers {
    private static final FileFormat PARQUET = FileFormat.fromIdentifier("parquet", new Options());

    private record Read(String label, Map<String, Object> selector, UnaryOperator<FileStoreTable> view) {}

    private final Path folder;
    private final IOManager scratch;
    private final List<Read> reads = new ArrayList<>();

    Answers(Path folder, IOManager scratch) {
        this.folder = folder;
        this.scratch = scratch;
    }

    public void asOf(long millis) {
        travel("as-of-" + reads.size(), "as_of_millis", "scan.timestamp-millis", millis);
    }

    /** Returns the reads as {@code index.json} lists them. */
    List<Map<String, Object>> write(FileStoreTable table) throws Exception {
        for (long id : table.snapshotManager().snapshotIdStream().sorted().toList()) {
            travel("snapshot-" + id, "snapshot", "scan.snapshot-id", id);
        }
        for (String tag : table.tagManager().allTagNames()) {
            travel("tag-" + tag, "tag", "scan.tag-name", tag);
        }
        for (String branch : table.branchManager().branches()) {
            reads.add(new Read("branch-" + branch, Map.of("branch", branch), main -> main.switchToBranch(branch)));
        }
        reads.add(new Read("latest", Map.of(), main -> main));

        var entries = new ArrayList<Map<String, Object>>();
        for (Read read : reads) {
            String file = read.label + ".parquet";
            FileStoreTable view = read.view.apply(table);
            dump(view, folder.resolve(file));
            Splits.writeInBothSizes(view, folder.resolveSibling("splits").resolve(read.label));
            var entry = new TreeMap<>(read.selector);
            entry.put("expected", file);
            entries.add(entry);
        }
        return entries;
    }

    private void travel(String label, String selector, String option, Object value) {
        reads.add(new Read(label, Map.of(selector, value), main -> main.copy(Map.of(option, value.toString()))));
    }

    /** Java returns the nulls that a column had before it was made NOT NULL. */
    private static DataType nullable(DataType type) {
        if (type instanceof RowType row) {
            return new RowType(row.getFields().stream().map(field -> field.newType(nullable(field.type()))).toList());
        }
        if (type instanceof ArrayType array) {
            return new ArrayType(nullable(array.getElementType()));
        }
        return type.copy(true);
    }

    private void dump(FileStoreTable table, Path file) throws Exception {
        var builder = table.newReadBuilder();
        var read = builder.newRead().withIOManager(scratch);
        var type = (RowType) nullable(builder.readType());
        var getters = InternalRowUtils.createFieldGetters(type.getFieldTypes());
        try (var rows = new RecordReaderIterator<>(read.createReader(builder.newScan().plan()));
                var out = table.fileIO().newOutputStream(new org.apache.paimon.fs.Path(file.toString()), false);
                var writer = PARQUET.createWriterFactory(type).create(out, "zstd")) {
            while (rows.hasNext()) {
                // Field by field, because a cast that overflows gives null without the row saying so.
                InternalRow row = rows.next();
                Object[] fields = Stream.of(getters).map(getter -> getter.getFieldOrNull(row)).toArray();
                writer.addElement(GenericRow.of(fields));
            }
        }
    }
}
