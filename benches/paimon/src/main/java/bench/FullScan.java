package bench;

import java.util.Locale;
import java.util.Map;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.fs.Path;
import org.apache.paimon.fs.local.LocalFileIO;
import org.apache.paimon.table.FileStoreTableFactory;
import org.apache.paimon.types.DataType;
import org.apache.paimon.types.DecimalType;

/** Java's merged scan of a lineitem table on one thread, from opening it to the last row. */
final class FullScan {
    private static final int WARM_UPS = 2;
    private static final int TIMED_SCANS = 3;

    /** Merging in memory is quicker than the spilling that many runs would bring on. */
    private static final Map<String, String> OPTIONS =
            Map.of("scan.manifest.parallelism", "1", "sort-spill-threshold", "100000");

    /** Keeps the compiler from dropping the reads. */
    private static volatile long sink;

    private long rows;
    private long sum;

    static void time(Path location) throws Exception {
        for (int scan = 0; scan < WARM_UPS; scan++) {
            new FullScan().read(location);
        }
        long best = Long.MAX_VALUE;
        long rows = 0;
        for (int scan = 0; scan < TIMED_SCANS; scan++) {
            long started = System.nanoTime();
            rows = new FullScan().read(location);
            best = Math.min(best, System.nanoTime() - started);
        }
        System.out.printf(Locale.ROOT, "{\"seconds\": %.6f, \"rows\": %d}%n", best / 1e9, rows);
    }

    private long read(Path location) throws Exception {
        var table = FileStoreTableFactory.create(LocalFileIO.create(), location).copy(OPTIONS);
        DataType[] types = table.rowType().getFieldTypes().toArray(DataType[]::new);
        var builder = table.newReadBuilder();
        builder.newRead().createReader(builder.newScan().plan()).forEachRemaining(row -> {
            rows++;
            for (int field = 0; field < types.length; field++) {
                sum += row.isNullAt(field) ? 0 : touch(row, field, types[field]);
            }
        });
        sink = sum;
        return rows;
    }

    /** By the typed getters, which do not box. */
    private static long touch(InternalRow row, int field, DataType type) {
        return switch (type.getTypeRoot()) {
            case INTEGER, DATE -> row.getInt(field);
            case BIGINT -> row.getLong(field);
            case VARCHAR -> row.getString(field).getSizeInBytes();
            case DECIMAL -> {
                var decimal = (DecimalType) type;
                yield row.getDecimal(field, decimal.getPrecision(), decimal.getScale()).toUnscaledLong();
            }
            default -> throw new IllegalArgumentException("lineitem has no column of type " + type);
        };
    }
}
