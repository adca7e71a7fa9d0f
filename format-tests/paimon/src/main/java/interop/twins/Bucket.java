package interop.twins;

import java.util.Comparator;
import java.util.List;
import org.apache.paimon.data.BinaryRow;
import org.apache.paimon.io.DataFileMeta;
import org.apache.paimon.manifest.ManifestEntry;
import org.apache.paimon.table.FileStoreTable;

/** One bucket of one partition. The name is its spelling for the example {@code compact}. */
record Bucket(BinaryRow partition, int number, String name) {
    static List<Bucket> allOf(FileStoreTable table) {
        var paths = table.store().pathFactory();
        return table.newSnapshotReader().bucketEntries().stream()
                .map(entry -> new Bucket(entry.partition(), entry.bucket(),
                        paths.getPartitionString(entry.partition()) + entry.bucket()))
                .sorted(Comparator.comparing(Bucket::name))
                .toList();
    }

    List<DataFileMeta> files(FileStoreTable table) {
        var entries = table.store().newScan().withPartitionBucket(partition, number).plan().files();
        return entries.stream().map(ManifestEntry::file).toList();
    }
}
