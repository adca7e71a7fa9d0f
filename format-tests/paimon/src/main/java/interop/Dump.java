package interop;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.paimon.data.BinaryString;
import org.apache.paimon.data.Blob;
import org.apache.paimon.data.GenericArray;
import org.apache.paimon.data.GenericMap;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.data.InternalArray;
import org.apache.paimon.data.InternalMap;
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
import org.apache.paimon.types.BlobType;
import org.apache.paimon.types.DataField;
import org.apache.paimon.types.DataType;
import org.apache.paimon.types.DataTypes;
import org.apache.paimon.types.MapType;
import org.apache.paimon.types.RowType;
import org.apache.paimon.types.VectorType;
import org.apache.paimon.utils.InternalRowUtils;

/**
 * Writes what Java reads for a plan into a Parquet file, in Java's order. A VECTOR becomes a list. A BLOB becomes its
 * bytes or, in {@code descriptorColumns}, its serialised descriptor.
 */
record Dump(ReadBuilder builder, IOManager scratch, Set<String> descriptorColumns) {
    private static final FileFormat PARQUET = FileFormat.fromIdentifier("parquet", new Options());

    Dump(ReadBuilder builder, IOManager scratch) {
        this(builder, scratch, Set.of());
    }

    void rows(Plan plan, Path file) throws Exception {
        write(plan, file, false);
    }

    /** The first column is {@code rowkind}. */
    void kindsAndRows(Plan plan, Path file) throws Exception {
        write(plan, file, true);
    }

    private void write(Plan plan, Path file, boolean hasKinds) throws Exception {
        RowType type = builder.readType();
        var getters = InternalRowUtils.createFieldGetters(((RowType) nullable(type)).getFieldTypes());
        var columns = new ArrayList<DataField>();
        for (DataField column : type.getFields()) {
            columns.add(column.newType(nullable(plainType(column.type()))));
        }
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
                for (int at = 0; at < getters.length; at++) {
                    DataField column = type.getFields().get(at);
                    Object value = getters[at].getFieldOrNull(row);
                    fields.add(plainValue(column.type(), value, descriptorColumns.contains(column.name())));
                }
                writer.addElement(GenericRow.of(fields.toArray()));
            }
        }
    }

    private static DataType plainType(DataType type) {
        if (type instanceof VectorType vector) {
            return new ArrayType(vector.getElementType());
        }
        if (!BlobType.isBlobFileField(type)) {
            return type;
        }
        if (type instanceof MapType map) {
            return new MapType(map.getKeyType(), DataTypes.BYTES());
        }
        return type instanceof ArrayType ? new ArrayType(DataTypes.BYTES()) : DataTypes.BYTES();
    }

    private static Object plainValue(DataType type, Object value, boolean asDescriptor) {
        if (value == null || !BlobType.isBlobFileField(type)) {
            return value;
        }
        if (value instanceof Blob blob) {
            return asDescriptor ? blob.toDescriptor().serialize() : blob.toData();
        }
        if (value instanceof InternalArray blobs) {
            return new GenericArray(plainBlobs(blobs, asDescriptor));
        }
        var map = (InternalMap) value;
        var keys = InternalArray.createElementGetter(((MapType) type).getKeyType());
        Object[] blobs = plainBlobs(map.valueArray(), asDescriptor);
        var entries = new LinkedHashMap<>();
        for (int at = 0; at < blobs.length; at++) {
            entries.put(keys.getElementOrNull(map.keyArray(), at), blobs[at]);
        }
        return new GenericMap(entries);
    }

    private static Object[] plainBlobs(InternalArray blobs, boolean asDescriptor) {
        return IntStream.range(0, blobs.size())
                .mapToObj(at -> blobs.isNullAt(at) ? null : blobs.getBlob(at))
                .map(blob -> plainValue(DataTypes.BLOB(), blob, asDescriptor))
                .toArray();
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
