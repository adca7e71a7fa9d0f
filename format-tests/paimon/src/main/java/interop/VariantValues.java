package interop;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.UUID;
import java.util.stream.Stream;
import org.apache.paimon.data.Timestamp;
import org.apache.paimon.data.variant.GenericVariantBuilder;
import org.apache.paimon.data.variant.Variant;
import org.apache.paimon.types.DataTypes;

/** Values of the type VARIANT. */
final class VariantValues {
    private static final List<String> KEYS = List.of("a", "b", "id", "", "größe", "名前", "\uFF5E", "😀", "a.b", "q\"\\");
    private static final int SCALAR_KINDS = 14;

    /** A document whose fields follow {@code n} and always have the same kinds. Some are missing. */
    static Variant nth(int n) {
        return encode(document(n));
    }

    /** A value of any kind, or a document in which some fields are null, of another kind, or unknown. */
    static Variant wild(Random random) {
        return encode(random.nextInt(3) == 0 ? anyValue(random, 2) : spoil(document(random.nextInt(2000)), random));
    }

    private static Map<String, Object> document(int n) {
        var user = new TreeMap<String, Object>(Map.of("age", (long) Math.floorMod(n, 90), "größe", n / 8d));
        var fields = new TreeMap<String, Object>();
        fields.put("id", (long) n);
        fields.put("big", n * 10_000_000_000L);
        fields.put("name", "name " + n);
        fields.put("名前", "é".repeat(Math.floorMod(n, 40)));
        fields.put("price", BigDecimal.valueOf(n * 25L + 1, 2));
        fields.put("ok", n % 3 == 0);
        fields.put("day", LocalDate.ofEpochDay(n));
        fields.put("instant", Instant.ofEpochSecond(n * 3601L, 1000));
        fields.put("wall", LocalDateTime.ofEpochSecond(n * 61L, 0, ZoneOffset.UTC));
        fields.put("ratio", n / 4f);
        fields.put("bytes", new byte[] {(byte) n, 0});
        fields.put("user", user);
        fields.put("tags", List.of("x", "y" + n, "z").subList(0, Math.floorMod(n, 4)));
        fields.put("items", List.of(Map.of("n", (long) n), Map.of("n", n + 1L, "note", "second")));
        if (n % 7 == 0) {
            fields.remove("name");
            user.remove("age");
        }
        if (n % 11 == 0) {
            fields.remove("user");
        }
        return fields;
    }

    private static Object spoil(Object value, Random random) {
        if (value instanceof Map<?, ?> fields) {
            var spoilt = new TreeMap<Object, Object>(fields);
            spoilt.keySet().removeIf(key -> random.nextInt(10) == 0);
            spoilt.replaceAll((key, field) -> spoilPart(field, random));
            if (random.nextBoolean()) {
                spoilt.put(KEYS.get(random.nextInt(KEYS.size())), anyValue(random, 1));
            }
            return spoilt;
        }
        if (value instanceof List<?> elements) {
            return elements.stream().map(element -> spoilPart(element, random)).toList();
        }
        return value;
    }

    private static Object spoilPart(Object value, Random random) {
        return switch (random.nextInt(10)) {
            case 0 -> null;
            case 1, 2 -> anyValue(random, 1);
            default -> spoil(value, random);
        };
    }

    private static Object anyValue(Random random, int depth) {
        return switch (random.nextInt(depth == 0 ? SCALAR_KINDS : SCALAR_KINDS + 4)) {
            case 0 -> null;
            case 1 -> random.nextBoolean();
            case 2, 3 -> Scalars.wild(DataTypes.BIGINT(), random);
            case 4 -> Scalars.wild(DataTypes.DOUBLE(), random);
            case 5 -> Scalars.wild(DataTypes.FLOAT(), random);
            case 6 -> new BigDecimal(new BigInteger(random.nextInt(1, 120), random).negate(), random.nextInt(12));
            case 7 -> Scalars.wild(DataTypes.STRING(), random).toString();
            case 8 -> Integer.toString(random.nextInt(1000));
            case 9 -> Scalars.wild(DataTypes.BYTES(), random);
            case 10 -> LocalDate.ofEpochDay(random.nextInt(-50_000, 50_000));
            case 11 -> Instant.EPOCH.plus(random.nextLong() >> 12, ChronoUnit.MICROS);
            case 12 -> LocalDateTime.ofEpochSecond(random.nextInt(), 5000, ZoneOffset.UTC);
            case 13 -> new UUID(random.nextLong(), random.nextLong());
            case 14, 15 -> Stream.generate(() -> anyValue(random, depth - 1)).limit(random.nextInt(4)).toList();
            default -> {
                var fields = new TreeMap<String, Object>();
                for (int left = random.nextInt(5); left > 0; left--) {
                    fields.put(KEYS.get(random.nextInt(KEYS.size())), anyValue(random, depth - 1));
                }
                yield fields;
            }
        };
    }

    private static Variant encode(Object value) {
        var builder = new GenericVariantBuilder(false);
        append(builder, value);
        return builder.result();
    }

    private static void append(GenericVariantBuilder builder, Object value) {
        int start = builder.getWritePos();
        if (value instanceof Map<?, ?> fields) {
            var entries = new ArrayList<GenericVariantBuilder.FieldEntry>();
            new TreeMap<Object, Object>(fields).forEach((key, field) -> {
                int offset = builder.getWritePos() - start;
                entries.add(new GenericVariantBuilder.FieldEntry((String) key, builder.addKey((String) key), offset));
                append(builder, field);
            });
            builder.finishWritingObject(start, entries);
        } else if (value instanceof List<?> elements) {
            var offsets = new ArrayList<Integer>();
            for (Object element : elements) {
                offsets.add(builder.getWritePos() - start);
                append(builder, element);
            }
            builder.finishWritingArray(start, offsets);
        } else {
            appendScalar(builder, value);
        }
    }

    private static void appendScalar(GenericVariantBuilder builder, Object value) {
        if (value == null) {
            builder.appendNull();
        } else if (value instanceof Boolean flag) {
            builder.appendBoolean(flag);
        } else if (value instanceof Long number) {
            builder.appendLong(number);
        } else if (value instanceof Double number) {
            builder.appendDouble(number);
        } else if (value instanceof Float number) {
            builder.appendFloat(number);
        } else if (value instanceof BigDecimal number) {
            builder.appendDecimal(number);
        } else if (value instanceof String text) {
            builder.appendString(text);
        } else if (value instanceof byte[] bytes) {
            builder.appendBinary(bytes);
        } else if (value instanceof LocalDate day) {
            builder.appendDate((int) day.toEpochDay());
        } else if (value instanceof Instant instant) {
            builder.appendTimestamp(Timestamp.fromInstant(instant).toMicros());
        } else if (value instanceof LocalDateTime wall) {
            builder.appendTimestampNtz(Timestamp.fromLocalDateTime(wall).toMicros());
        } else {
            builder.appendUuid((UUID) value);
        }
    }
}
