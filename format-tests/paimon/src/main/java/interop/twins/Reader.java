package interop.twins;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.paimon.data.InternalArray;
import org.apache.paimon.data.InternalMap;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.io.RecordLevelExpire;
import org.apache.paimon.predicate.PredicateBuilder;
import org.apache.paimon.reader.RecordReader;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.source.ScanMode;
import org.apache.paimon.types.ArrayType;
import org.apache.paimon.types.DataType;
import org.apache.paimon.types.DataTypes;
import org.apache.paimon.types.MapType;
import org.apache.paimon.types.MultisetType;
import org.apache.paimon.types.RowType;
import org.apache.paimon.utils.InternalRowUtils;

/** Java's reading of a table whose first column is the INT {@code id}. Lines of one id keep their order. */
record Reader(FileStoreTable table) {
    record Line(int id, String text, boolean isExpired) {}

    /** Sorted by id. In an append table, which has an id several times, they are sorted by their text too. */
    List<Line> rows() throws IOException {
        var builder = table.newReadBuilder();
        return sorted(lines(builder.newRead().createReader(builder.newScan().plan()), false));
    }

    /** The same for some ids, which Java finds by the statistics and the page indexes. */
    List<Line> rowsBetween(int low, int high) throws IOException {
        var builder = table.newReadBuilder().withFilter(new PredicateBuilder(table.rowType()).between(0, low, high));
        return sorted(lines(builder.newRead().executeFilter().createReader(builder.newScan().plan()), false));
    }

    /** The changelog of the commits after a snapshot. */
    List<Line> changelogAfter(long snapshot) throws IOException {
        var lines = new ArrayList<Line>();
        for (long id = snapshot + 1; id <= table.latestSnapshot().orElseThrow().id(); id++) {
            var plan = table.newSnapshotReader().withMode(ScanMode.CHANGELOG).withSnapshot(id).read();
            lines.addAll(lines(table.newRead().createReader(plan), true));
        }
        lines.sort(Comparator.comparing(Line::id));
        return lines;
    }

    private static List<Line> sorted(List<Line> lines) {
        lines.sort(Comparator.comparing(Line::id).thenComparing(Line::text));
        return lines;
    }

    private List<Line> lines(RecordReader<InternalRow> rows, boolean showsKinds) throws IOException {
        RowType type = table.rowType();
        var secondsOf = recordTime();
        long now = System.currentTimeMillis() / 1000;
        var lines = new ArrayList<Line>();
        rows.forEachRemaining(row -> {
            String kind = showsKinds ? row.getRowKind().shortString() : "";
            boolean isExpired = secondsOf.apply(row)
                    .filter(seconds -> seconds + table.coreOptions().recordLevelExpireTime().toSeconds() < now)
                    .isPresent();
            lines.add(new Line(row.getInt(0), kind + text(row, type), isExpired));
        });
        return lines;
    }

    private Function<InternalRow, Optional<Long>> recordTime() {
        if (table.coreOptions().recordLevelExpireTime() == null) {
            return row -> Optional.empty();
        }
        int column = table.rowType().getFieldIndex(table.coreOptions().recordLevelTimeField());
        return RecordLevelExpire.createFieldGetterAndConvertToSecond(table.rowType().getTypeAt(column), column);
    }

    private static String text(Object value, DataType type) {
        if (value instanceof InternalRow row) {
            List<DataType> fields = ((RowType) type).getFieldTypes();
            var texts = new ArrayList<String>();
            for (int at = 0; at < fields.size(); at++) {
                texts.add(text(InternalRowUtils.get(row, at, fields.get(at)), fields.get(at)));
            }
            return texts.toString();
        }
        if (value instanceof InternalArray array) {
            return texts(array, ((ArrayType) type).getElementType()).toString();
        }
        if (value instanceof InternalMap map) {
            MapType mapType = type instanceof MultisetType bag
                    ? DataTypes.MAP(bag.getElementType(), DataTypes.INT())
                    : (MapType) type;
            List<String> keys = texts(map.keyArray(), mapType.getKeyType());
            List<String> values = texts(map.valueArray(), mapType.getValueType());
            return IntStream.range(0, map.size()).mapToObj(at -> keys.get(at) + "=" + values.get(at))
                    .sorted().toList().toString();
        }
        return value instanceof byte[] bytes ? HexFormat.of().formatHex(bytes) : String.valueOf(value);
    }

    private static List<String> texts(InternalArray array, DataType type) {
        return IntStream.range(0, array.size()).mapToObj(at -> text(InternalRowUtils.get(array, at, type), type))
                .toList();
    }
}
