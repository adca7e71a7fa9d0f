package interop;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.paimon.fs.local.LocalFileIO;
import org.apache.paimon.io.DataOutputViewStreamWrapper;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.FileStoreTableFactory;
import org.apache.paimon.table.source.DataSplit;
import org.apache.paimon.table.source.Split;
import org.apache.paimon.table.source.SplitSerializer;
import org.apache.paimon.utils.JsonSerdeUtil;

/** What an engine that plans in Java sends to its workers: a table's schema and its splits. */
final class Splits {
    /** Small splits set apart the files that need no merge, which Java then marks as raw-convertible. */
    static void writeInBothSizes(FileStoreTable table, Path folder) throws IOException {
        write(table, folder.resolve("default"));
        write(table.copy(Ddl.options("source.split.target-size=1 b")), folder.resolve("smallest"));
    }

    /** The splits spell the table's folder as {@code location} does, so a relative one stays relative. */
    static void writeLatest(String location, Path folder) throws IOException {
        write(FileStoreTableFactory.create(LocalFileIO.create(), new org.apache.paimon.fs.Path(location)), folder);
    }

    private static void write(FileStoreTable table, Path folder) throws IOException {
        Files.createDirectories(folder);
        Files.writeString(folder.resolve("schema.json"), JsonSerdeUtil.toJson(table.schema()) + "\n");
        List<Split> splits = table.newReadBuilder().newScan().plan().splits();
        for (int number = 0; number < splits.size(); number++) {
            var split = (DataSplit) splits.get(number);
            try (var out = Files.newOutputStream(folder.resolve(number + ".bare"))) {
                split.serialize(new DataOutputViewStreamWrapper(out));
            }
            Files.write(folder.resolve(number + ".framed"), SplitSerializer.serialize(split));
        }
    }
}
