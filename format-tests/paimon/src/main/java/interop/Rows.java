package interop;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.schema.TableSchema;
import org.apache.paimon.types.DataField;
import org.apache.paimon.types.RowKind;

/** Makes up the rows of one table. */
final class Rows {
    private static final int STRETCH_ROWS = 230;
    private static final Source KEY = Source.nth(id -> id - 500);

    /** Columns change character from stretch to stretch, so that pages have bounds of every kind. */
    private static final List<Source> STRETCHES = List.of(
            Source.CLUSTERED,
            Source.CLUSTERED,
            Source.CLUSTERED.orNull(30),
            Source.CLUSTERED.orNull(30),
            Source.CLUSTERED.orNull(100),
            Source.WILD.orNull(10));

    private final Random random;
    private final Map<Integer, Source> sourceByFieldId = new HashMap<>();

    Rows(Random random) {
        this.random = random;
    }

    void fill(DataField column, Source source) {
        sourceByFieldId.put(column.id(), source);
    }

    List<InternalRow> make(TableSchema schema, IntStream ids, Supplier<RowKind> kinds) {
        List<DataField> columns = schema.fields();
        List<Source> sources = columns.stream().map(column -> sourceOf(column, schema)).toList();
        return ids.<InternalRow>mapToObj(id -> {
            var row = new GenericRow(kinds.get(), columns.size());
            for (int at = 0; at < columns.size(); at++) {
                row.setField(at, sources.get(at).value(columns.get(at).type(), id, random));
            }
            return row;
        }).toList();
    }

    private Source sourceOf(DataField column, TableSchema schema) {
        boolean isKey = column.name().equals("id") || schema.primaryKeys().contains(column.name());
        return sourceByFieldId.getOrDefault(column.id(), isKey ? KEY : inStretches());
    }

    private Source inStretches() {
        var chosen = new HashMap<Integer, Source>();
        return (type, id, random) -> chosen
                .computeIfAbsent(id / STRETCH_ROWS, stretch -> STRETCHES.get(random.nextInt(STRETCHES.size())))
                .value(type, id, random);
    }
}
