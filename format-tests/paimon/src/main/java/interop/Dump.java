package interop;

import java.nio.file.Path;
import java.util.ArrayList;
import org.apache.paimon.data.BinaryString;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.disk.IOManager;
import org.apache.paimon.format.FileFormat;
import org.apache.paimon.fs.local.LocalFileIO;
import org.apache.paimon.options.Options;
import org.apache.paimon.reader.RecordReaderIterator;
import org.apache.paimon.table.SpecialFields;
import org.apache.paimon.table.source.ReadBuilder;
import org.apache.paimon.table.source.TableScan.Plan;
import org.apache.paimon.types.ArrayType;
import org.apache.paimon.types.DataField;
import org.apache.paimon.types.DataType;
import org.apache.paimon.types.RowType;
import org.apache.paimon.utils.InternalRowUtils;

/** Writes what Java reads for a plan into a Parquet file, in Java's order. */
record Dump(ReadBuilder builder, IOManager scratch) {
    private static final FileFormat PARQUET = FileFormat.fromIdentifier("parquet", new Options());

    void rows(Plan plan, Path file) throws Exception {
        write(plan, file, false);
    }

    /** The first column is {@code rowkind}. */
    void kindsAndRows(Plan plan, Path file) throws Exception {
        write(plan, file, true);
    }

    private void write(Plan plan, Path file, boolean hasKinds) throws Exception {
        var type = (RowType) nullable(builder.readType());
        var getters = InternalRowUtils.createFieldGetters(type.getFieldTypes());
        var columns = new ArrayList<DataField>(type.getFields());
        if (hasKinds) {
            columns.add(0, SpecialFields.ROW_KIND);
        }
        try (var rows = new RecordReaderIterator<>(builder.newRead().withIOManager(scratch).createReader(plan));
                var out = LocalFileIO.create().newOutputStream(new org.apache.paimon.fs.Path(file.toString()), false);
                var writer = PARQUET.createWriterFactory(new RowType(columns)).create(out, "zstd")) {
            while (rows.hasNext()) {
                InternalRow row = rows.next();
                var fields = new ArrayList<Object>();
                if (hasKinds) {
                    fields.add(BinaryString.fromString(row.getRowKind().shortString()));
                }
                // Field by field, because a cast that overflows gives null without the row saying so.
                for (var getter : getters) {
                    fields.add(getter.getFieldOrNull(row));
                }
                writer.addElement(GenericRow.of(fields.toArray()));
            }
        }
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
}
