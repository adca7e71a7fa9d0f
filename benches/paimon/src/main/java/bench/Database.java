package bench;

import java.util.List;
import org.apache.paimon.data.BinaryRow;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.data.serializer.InternalRowSerializer;
import org.apache.paimon.format.FileFormat;
import org.apache.paimon.format.FormatReaderContext;
import org.apache.paimon.format.parquet.ParquetSchemaConverter;
import org.apache.paimon.format.parquet.ParquetUtil;
import org.apache.paimon.fs.FileIO;
import org.apache.paimon.fs.Path;
import org.apache.paimon.fs.local.LocalFileIO;
import org.apache.paimon.options.Options;
import org.apache.paimon.schema.FileSystemSchemaManager;
import org.apache.paimon.schema.Schema;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.FileStoreTableFactory;
import org.apache.paimon.types.RowKind;
import org.apache.paimon.types.RowType;

/** Tables with deletion vectors, from two folders of Parquet files: the rows to insert, and those to delete. */
record Database(Path inserted, Path deleted, Path out) {
    private static final FileIO FILES = LocalFileIO.create();

    void write(String name, String[] primaryKey) throws Exception {
        String file = name + ".parquet";
        RowType type = typeOf(new Path(inserted, file));
        var schema = Schema.newBuilder().primaryKey(primaryKey);
        schema.option("bucket", "1").option("deletion-vectors.enabled", "true");
        type.getFields().forEach(field -> schema.column(field.name(), field.type()));
        new FileSystemSchemaManager(FILES, new Path(out, name)).createTable(schema.build());
        var table = FileStoreTableFactory.create(FILES, new Path(out, name));

        commitRows(table, new Path(inserted, file), type, RowKind.INSERT);
        Commits.compact(table, true);
        commitRows(table, new Path(deleted, file), type, RowKind.DELETE);
        // A full compaction would rewrite the base and leave no vectors.
        Commits.compact(table, false);
    }

    private static RowType typeOf(Path file) throws Exception {
        try (var reader = ParquetUtil.getParquetReader(FILES, file, FILES.getFileSize(file), new Options())) {
            var type = RowType.builder();
            for (var column : reader.getFileMetaData().getSchema().getFields()) {
                // The converter insists on an id, which the files do not have.
                type.field(column.getName(), ParquetSchemaConverter.convertToPaimonField(column.withId(0)).type());
            }
            return type.build();
        }
    }

    private static void commitRows(FileStoreTable table, Path file, RowType type, RowKind kind) throws Exception {
        var readers = FileFormat.fromIdentifier("parquet", new Options()).createReaderFactory(type, type, List.of());
        var serializer = new InternalRowSerializer(type);
        var context = new FormatReaderContext(FILES, file, FILES.getFileSize(file), null, null);
        try (var rows = readers.createReader(context).toCloseableIterator()) {
            Commits.run(table, write -> {
                for (InternalRow row : (Iterable<InternalRow>) () -> rows) {
                    BinaryRow change = serializer.toBinaryRow(row).copy();
                    change.setRowKind(kind);
                    write.write(change);
                }
            });
        }
    }
}
