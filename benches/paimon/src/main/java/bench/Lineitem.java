package bench;

import static org.apache.paimon.types.DataTypes.*;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.paimon.data.BinaryRow;
import org.apache.paimon.data.serializer.InternalRowSerializer;
import org.apache.paimon.format.FileFormat;
import org.apache.paimon.format.FormatReaderContext;
import org.apache.paimon.fs.Path;
import org.apache.paimon.fs.local.LocalFileIO;
import org.apache.paimon.options.Options;
import org.apache.paimon.schema.FileSystemSchemaManager;
import org.apache.paimon.schema.Schema;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.FileStoreTableFactory;
import org.apache.paimon.types.RowType;

/** TPC-H's lineitem, from a Parquet file that is in key order. */
record Lineitem(Path file) {
    static final RowType TYPE = RowType.builder()
            .field("l_orderkey", BIGINT())
            .field("l_partkey", BIGINT())
            .field("l_suppkey", BIGINT())
            .field("l_linenumber", INT())
            .field("l_quantity", DECIMAL(15, 2))
            .field("l_extendedprice", DECIMAL(15, 2))
            .field("l_discount", DECIMAL(15, 2))
            .field("l_tax", DECIMAL(15, 2))
            .field("l_returnflag", STRING())
            .field("l_linestatus", STRING())
            .field("l_shipdate", DATE())
            .field("l_commitdate", DATE())
            .field("l_receiptdate", DATE())
            .field("l_shipinstruct", STRING())
            .field("l_shipmode", STRING())
            .field("l_comment", STRING())
            .build();

    static FileStoreTable createTable(Path location, Schema.Builder schema) throws Exception {
        TYPE.getFields().forEach(field -> schema.column(field.name(), field.type()));
        new FileSystemSchemaManager(LocalFileIO.create(), location).createTable(schema.build());
        return FileStoreTableFactory.create(LocalFileIO.create(), location);
    }

    /** All of them, in memory: about 1.7 GB at scale factor 1. */
    List<BinaryRow> rows() throws IOException {
        var files = LocalFileIO.create();
        var readers = FileFormat.fromIdentifier("parquet", new Options()).createReaderFactory(TYPE, TYPE, List.of());
        var serializer = new InternalRowSerializer(TYPE);
        var rows = new ArrayList<BinaryRow>();
        readers.createReader(new FormatReaderContext(files, file, files.getFileSize(file), null, null))
                .forEachRemaining(row -> rows.add(serializer.toBinaryRow(row).copy()));
        return rows;
    }
}
