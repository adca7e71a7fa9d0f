package interop;

import java.time.Instant;
import java.util.LinkedHashMap;
import java.util.Random;
import java.util.function.IntFunction;
import java.util.function.IntUnaryOperator;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.paimon.data.GenericArray;
import org.apache.paimon.data.GenericMap;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.types.ArrayType;
import org.apache.paimon.types.DataType;
import org.apache.paimon.types.MapType;
import org.apache.paimon.types.MultisetType;
import org.apache.paimon.types.RowType;

/** Where a column's values come from. Rows with the same id have the same primary key. */
public interface Source {
    Object value(DataType type, int id, Random random);

    Source WILD = nesting((type, id, random) -> Scalars.wild(type, random));

    /** Follows the id, so that bounds are narrow, but differs between versions of a row. */
    Source CLUSTERED = nesting((type, id, random) -> Scalars.nth(type, id - 500 + random.nextInt(40)));

    static Source nth(IntUnaryOperator ofId) {
        return (type, id, random) -> Scalars.nth(type, ofId.applyAsInt(id));
    }

    /** The nth value of the type, for any n from {@code low} to {@code high}. */
    static Source between(int low, int high) {
        return nesting((type, id, random) -> Scalars.nth(type, random.nextInt(low, high + 1)));
    }

    static Source literal(IntFunction<Object> ofId) {
        return (type, id, random) -> {
            Object literal = ofId.apply(id);
            return literal == null ? null : Scalars.parse(type, literal.toString());
        };
    }

    /** For timestamps, which are cut to their precision. A wall clock shows the moment as it is in UTC. */
    static Source moment(IntFunction<Instant> ofId) {
        return (type, id, random) -> Scalars.timestamp(type, ofId.apply(id));
    }

    static Source inTurn(String... literals) {
        return literal(id -> literals[id % literals.length]);
    }

    static Source oneOf(String... literals) {
        return (type, id, random) -> inTurn(literals).value(type, random.nextInt(literals.length), random);
    }

    default Source orNull(int percent) {
        return (type, id, random) ->
                type.isNullable() && random.nextInt(100) < percent ? null : value(type, id, random);
    }

    /** Extends a source of scalars to the types that hold them. */
    static Source nesting(Source scalars) {
        return (type, id, random) -> {
            Source children = nesting(scalars).orNull(15);
            if (type instanceof RowType row) {
                var fields = row.getFieldTypes().stream().map(field -> children.value(field, id, random));
                return GenericRow.of(fields.toArray());
            }
            if (type instanceof ArrayType array) {
                var elements = Stream.generate(() -> children.value(array.getElementType(), id, random));
                return new GenericArray(elements.limit(random.nextInt(4)).toArray());
            }
            if (type instanceof MapType map) {
                return entries(random,
                        () -> scalars.value(map.getKeyType(), id, random),
                        () -> children.value(map.getValueType(), id, random));
            }
            if (type instanceof MultisetType bag) {
                return entries(random,
                        () -> scalars.value(bag.getElementType(), id, random),
                        () -> random.nextInt(1, 5));
            }
            return scalars.value(type, id, random);
        };
    }

    private static GenericMap entries(Random random, Supplier<Object> keys, Supplier<Object> values) {
        var entries = new LinkedHashMap<>();
        for (int left = random.nextInt(4); left > 0; left--) {
            entries.put(keys.get(), values.get());
        }
        return new GenericMap(entries);
    }
}
