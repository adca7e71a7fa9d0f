import java.io.File;
import java.util.HashMap;
import java.util.List;
import org.apache.paimon.data.BinaryString;
import org.apache.paimon.data.Decimal;
import org.apache.paimon.data.GenericArray;
import org.apache.paimon.data.GenericMap;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.data.Timestamp;
import org.apache.paimon.format.FileFormat;
import org.apache.paimon.fs.Path;
import org.apache.paimon.fs.local.LocalFileIO;
import org.apache.paimon.options.Options;
import org.apache.paimon.types.DataTypes;
import org.apache.paimon.types.RowType;

/**
 * Writes the ORC files beside it, whose rows orc.rs describes. With the class path from format-tests/paimon/classpath:
 *
 * <pre>
 * java -Duser.timezone=America/Los_Angeles -cp CLASSPATH WriteOrc.java long.orc 20000 zstd
 * java -Duser.timezone=UTC -cp CLASSPATH WriteOrc.java short.orc 1100 none
 * java -Duser.timezone=UTC -cp CLASSPATH WriteOrc.java unindexed.orc 20 zlib orc.row.index.stride=0
 * </pre>
 *
 * Further arguments are options of the form KEY=VALUE.
 */
public class WriteOrc {
    private static final RowType COLUMNS = RowType.builder()
            .field("id", DataTypes.BIGINT())
            .field("s", DataTypes.STRING())
            .field("word", DataTypes.STRING())
            .field("flag", DataTypes.BOOLEAN())
            .field("tiny", DataTypes.TINYINT())
            .field("sparse", DataTypes.INT())
            .field("price", DataTypes.DECIMAL(12, 2))
            .field("ratio", DataTypes.DOUBLE())
            .field("moment", DataTypes.TIMESTAMP(6))
            .field("code", DataTypes.CHAR(4))
            .field("items", DataTypes.ARRAY(DataTypes.STRING()))
            .field("spot", RowType.builder().field("x", DataTypes.INT()).field("y", DataTypes.STRING()).build())
            .field("tags", DataTypes.MAP(DataTypes.INT(), DataTypes.BIGINT()))
            .build();

    public static void main(String[] arguments) throws Exception {
        var options = new Options();
        options.set("orc.row.index.stride", "1000");
        options.set("orc.stripe.row.count", "8000");
        options.set("orc.rows.between.memory.checks", "1000");
        options.set("orc.compress.size", "4096");
        options.set("write.batch-size", "1000");
        for (String option : List.of(arguments).subList(3, arguments.length)) {
            options.set(option.split("=")[0], option.split("=")[1]);
        }
        var factory = FileFormat.fromIdentifier("orc", options).createWriterFactory(COLUMNS);
        var path = new Path(new File(arguments[0]).toURI());
        try (var out = LocalFileIO.create().newOutputStream(path, true); var writer = factory.create(out, arguments[2])) {
            for (int id = 0; id < Integer.parseInt(arguments[1]); id++) {
                writer.addElement(row(id));
            }
        }
    }

    private static GenericRow row(int id) {
        var items = new Object[id % 4];
        for (int item = 0; item < items.length; item++) {
            items[item] = item == 1 ? null : text("i" + (id + item) % 5);
        }
        var tags = new HashMap<Integer, Long>();
        if (id % 3 == 0) {
            tags.put(id % 7, (long) id);
        }
        return GenericRow.of(
                (long) id,
                id % 11 == 0 ? null : text(Integer.toHexString(id * 0x9E3779B1 >>> 8)),
                text("w" + id / 3000 + "-" + id % 6),
                id % 13 == 0 ? null : id % 3 == 0,
                (byte) (id / 5),
                id % 701 == 0 ? id : null,
                Decimal.fromUnscaledLong(id / 50 * 25 - 1000, 12, 2),
                id == 7777 ? Double.NaN : id / 100 * 0.5,
                // Noon of each day from 1960 on, which no change of the clocks skips.
                Timestamp.fromMicros((id - 3653) * 86_400_000_000L + 43_200_000_000L + id % 3 * 250_001),
                text("c" + id % 12),
                id % 9 == 0 ? null : new GenericArray(items),
                id % 5 == 0 ? null : GenericRow.of(id % 2 == 0 ? null : id / 10, text("y" + id % 3)),
                new GenericMap(tags));
    }

    private static BinaryString text(String text) {
        return BinaryString.fromString(text);
    }
}
