package interop.twins;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.LongSummaryStatistics;
import org.apache.paimon.KeyValueFileStore;
import org.apache.paimon.data.BinaryRow;
import org.apache.paimon.data.serializer.InternalRowSerializer;
import org.apache.paimon.deletionvectors.DeletionVector;
import org.apache.paimon.format.parquet.ParquetUtil;
import org.apache.paimon.fs.Path;
import org.apache.paimon.io.DataFileMeta;
import org.apache.paimon.options.Options;
import org.apache.paimon.shade.org.apache.parquet.schema.Type;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.types.RowKind;

/** Checks of the files that pagehop has written, which equal rows would not show to be wrong. */
final class NewFiles {
    /** Compares what was printed of a file with the records that Java finds in it. */
    static void checkMetadata(FileStoreTable table, Bucket bucket, DataFileMeta file) throws IOException {
        Check.same("a file's size", file.fileSize(), table.fileIO().getFileSize(path(table, bucket, file)));
        if (!(table.store() instanceof KeyValueFileStore store)) {
            return;
        }
        var serializer = new InternalRowSerializer(table.schema().logicalTrimmedPrimaryKeysType());
        var keys = new ArrayList<BinaryRow>();
        var numbers = new LongSummaryStatistics();
        var kinds = new ArrayList<RowKind>();
        var readers = store.newReaderFactoryBuilder()
                .build(bucket.partition(), bucket.number(), DeletionVector.emptyFactory());
        readers.createRecordReader(file).forEachRemaining(record -> {
            keys.add(serializer.toBinaryRow(record.key()).copy());
            numbers.accept(record.sequenceNumber());
            kinds.add(record.valueKind());
        });
        Check.same("a file's rows", file.rowCount(), numbers.getCount());
        Check.same("a file's first key", file.minKey(), keys.get(0));
        Check.same("a file's last key", file.maxKey(), keys.get(keys.size() - 1));
        Check.same("a file's least sequence number", file.minSequenceNumber(), numbers.getMin());
        Check.same("a file's greatest sequence number", file.maxSequenceNumber(), numbers.getMax());
        Check.same("a file's retractions", file.deleteRowCount().orElseThrow(),
                kinds.stream().filter(RowKind::isRetract).count());
    }

    /** Each node of a file's Parquet schema: its path, field id, repetition and physical type. */
    static List<String> columns(FileStoreTable table, Bucket bucket, DataFileMeta file) throws IOException {
        var nodes = new ArrayList<String>();
        Path path = path(table, bucket, file);
        try (var reader = ParquetUtil.getParquetReader(table.fileIO(), path, file.fileSize(), new Options())) {
            for (Type column : reader.getFooter().getFileMetaData().getSchema().getFields()) {
                describe(column, "", nodes);
            }
        }
        return nodes;
    }

    private static void describe(Type node, String parent, List<String> nodes) {
        String path = parent + node.getName();
        String type = node.isPrimitive() ? node.asPrimitiveType().getPrimitiveTypeName().name() : "group";
        // The example writes nanoseconds as INT64.
        type = type.replace("INT96", "INT64");
        nodes.add("%s = %s, %s %s".formatted(path, node.getId(), node.getRepetition(), type));
        if (!node.isPrimitive()) {
            node.asGroupType().getFields().forEach(child -> describe(child, path + ".", nodes));
        }
    }

    private static Path path(FileStoreTable table, Bucket bucket, DataFileMeta file) {
        return table.store().pathFactory().createDataFilePathFactory(bucket.partition(), bucket.number()).toPath(file);
    }
}
