package example;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.paimon.fs.local.LocalFileIO;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.FileStoreTableFactory;
import org.apache.paimon.table.source.Split;
import org.apache.paimon.table.source.SplitSerializer;
import org.apache.paimon.utils.JsonSerdeUtil;

/** An engine's planner. It writes to files what an engine would send to its workers: a schema and splits. */
public final class Planner {
    public static void main(String[] arguments) throws IOException {
        if (arguments.length != 2) {
            System.err.println("Usage: plan TABLE OUT");
            System.exit(2);
        }
        // The splits spell their files as this does, and a worker may run in another folder.
        String location = Path.of(arguments[0]).toAbsolutePath().toString();
        // An engine would get the table from its catalog, and give the read builder its filter.
        FileStoreTable table =
                FileStoreTableFactory.create(LocalFileIO.create(), new org.apache.paimon.fs.Path(location));
        List<Split> splits = table.newReadBuilder().newScan().plan().splits();

        // The folder must be new, or the splits of an earlier plan would pass for part of this one.
        Path out = Files.createDirectory(Path.of(arguments[1]));
        Files.writeString(out.resolve("schema.json"), JsonSerdeUtil.toJson(table.schema()));
        for (int number = 0; number < splits.size(); number++) {
            Files.write(out.resolve(number + ".split"), SplitSerializer.serialize(splits.get(number)));
        }
        System.err.println(splits.size() + " splits in " + out);
    }
}
