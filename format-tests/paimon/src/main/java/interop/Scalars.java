package interop;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.apache.paimon.types.DataTypeChecks.getLength;
import static org.apache.paimon.types.DataTypeChecks.getPrecision;
import static org.apache.paimon.types.DataTypeChecks.getScale;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.Instant;
import java.time.temporal.ChronoField;
import java.util.Arrays;
import java.util.Random;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.paimon.casting.CastExecutor;
import org.apache.paimon.casting.CastExecutors;
import org.apache.paimon.data.BinaryString;
import org.apache.paimon.data.BinaryVector;
import org.apache.paimon.data.Blob;
import org.apache.paimon.data.Decimal;
import org.apache.paimon.data.GenericArray;
import org.apache.paimon.data.Timestamp;
import org.apache.paimon.types.DataType;
import org.apache.paimon.types.DataTypeRoot;
import org.apache.paimon.types.DataTypes;
import org.apache.paimon.types.VectorType;

/** Values of the types that do not nest, in Paimon's internal form. */
final class Scalars {
    /** The last two sort one way in UTF-8 and the other way in UTF-16. */
    private static final String[] PREFIXES = {"", "a", "longer than truncated bounds ", "é", "\uFF5E", "😀"};

    private static final String[] ODD_TEXTS = {
        "", " ", "seven77", "eight888", "it's", "trailing ", "nul\0", "日本語", "\uDBFF\uDFFF".repeat(17), "z".repeat(90)
    };
    private static final double[] ODD_FLOATS = {
        Double.NaN, -0.0, 0.0, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY, Float.MIN_VALUE, Float.MAX_VALUE
    };
    private static final long NANOS_PER_MILLI = 1_000_000;
    private static final int MILLIS_PER_DAY = 86_400_000;

    /** Close numbers give close values, and distinct ones where the type has room. */
    static Object nth(DataType type, int n) {
        return switch (type.getTypeRoot()) {
            case BOOLEAN -> (n & 1) == 1;
            case TINYINT -> (byte) n;
            case SMALLINT -> (short) n;
            case INTEGER, DATE -> n;
            case BIGINT -> (long) n;
            case FLOAT -> n / 4f;
            case DOUBLE -> n / 10d;
            case DECIMAL -> {
                var step = BigInteger.TEN.pow(Math.max(0, getPrecision(type) - 5)).or(BigInteger.ONE);
                yield decimal(type, step.multiply(BigInteger.valueOf(n)));
            }
            case CHAR, VARCHAR -> text(type, label(n));
            case BINARY, VARBINARY -> bytes(type, label(n).getBytes(UTF_8));
            case TIME_WITHOUT_TIME_ZONE -> time(type, Math.floorMod(n * 17_017, MILLIS_PER_DAY));
            case VARIANT -> VariantValues.nth(n);
            case BLOB -> Blob.fromData(label(n).getBytes(UTF_8));
            case VECTOR -> vector((VectorType) type, element -> nth(element, n));
            default -> timestamp(type, n * 3_661_001_001_001L);
        };
    }

    /** From the type's whole range, and often from its edges. */
    static Object wild(DataType type, Random random) {
        boolean edge = random.nextInt(4) == 0;
        return switch (type.getTypeRoot()) {
            case BOOLEAN -> random.nextBoolean();
            case TINYINT -> (byte) integer(Byte.SIZE, edge, random);
            case SMALLINT -> (short) integer(Short.SIZE, edge, random);
            case INTEGER -> (int) integer(Integer.SIZE, edge, random);
            case BIGINT -> integer(Long.SIZE, edge, random);
            case FLOAT -> (float) floating(edge, random);
            case DOUBLE -> floating(edge, random);
            case DECIMAL -> {
                var largest = BigInteger.TEN.pow(getPrecision(type)).subtract(BigInteger.ONE);
                var size = edge ? largest : new BigInteger(random.nextInt(largest.bitLength()), random);
                yield decimal(type, random.nextBoolean() ? size : size.negate());
            }
            case CHAR, VARCHAR ->
                text(type, edge ? ODD_TEXTS[random.nextInt(ODD_TEXTS.length)] : label(random.nextInt()));
            case BINARY, VARBINARY -> {
                var bytes = new byte[random.nextInt(20)];
                random.nextBytes(bytes);
                yield bytes(type, bytes);
            }
            case VARIANT -> VariantValues.wild(random);
            case BLOB -> {
                var bytes = new byte[edge ? 0 : random.nextInt(200)];
                random.nextBytes(bytes);
                yield Blob.fromData(bytes);
            }
            case VECTOR -> vector((VectorType) type, element -> wild(element, random));
            // Dates and timestamps stay within what 64 bits of nanoseconds can hold.
            case DATE -> random.nextInt(-100_000, 100_000);
            case TIME_WITHOUT_TIME_ZONE -> time(type, edge ? MILLIS_PER_DAY - 1 : random.nextInt(MILLIS_PER_DAY));
            default -> timestamp(type, edge ? random.nextInt(-2000, 2000) : random.nextLong() / 2);
        };
    }

    @SuppressWarnings("unchecked")
    static Object parse(DataType type, String text) {
        var cast = (CastExecutor<BinaryString, ?>) CastExecutors.resolve(DataTypes.STRING(), type);
        return cast.cast(BinaryString.fromString(text));
    }

    private static long integer(int bits, boolean edge, Random random) {
        long smallest = -1L << (bits - 1);
        if (edge) {
            return random.nextBoolean() ? smallest : ~smallest;
        }
        return random.nextLong() >> (Long.SIZE - 1 - random.nextInt(bits));
    }

    private static double floating(boolean edge, Random random) {
        if (edge) {
            return ODD_FLOATS[random.nextInt(ODD_FLOATS.length)];
        }
        return Math.scalb(random.nextGaussian(), random.nextInt(-20, 70));
    }

    private static Decimal decimal(DataType type, BigInteger unscaled) {
        var fitting = unscaled.remainder(BigInteger.TEN.pow(getPrecision(type)));
        return Decimal.fromBigDecimal(new BigDecimal(fitting, getScale(type)), getPrecision(type), getScale(type));
    }

    private static String label(int n) {
        return PREFIXES[Math.floorMod(n / 200, PREFIXES.length)] + n;
    }

    private static BinaryString text(DataType type, String text) {
        var cut = BinaryString.fromString(text).substring(0, getLength(type));
        int padding = type.is(DataTypeRoot.CHAR) ? getLength(type) - cut.numChars() : 0;
        return BinaryString.fromString(cut + " ".repeat(padding));
    }

    private static byte[] bytes(DataType type, byte[] bytes) {
        boolean resize = type.is(DataTypeRoot.BINARY) || bytes.length > getLength(type);
        return resize ? Arrays.copyOf(bytes, getLength(type)) : bytes;
    }

    private static BinaryVector vector(VectorType type, Function<DataType, Object> elementOfType) {
        var elements = Stream.generate(() -> elementOfType.apply(type.getElementType())).limit(type.getLength());
        return BinaryVector.fromInternalArray(new GenericArray(elements.toArray()), type.getElementType());
    }

    private static int time(DataType type, int millis) {
        return (int) (cutToPrecision(type, millis * NANOS_PER_MILLI) / NANOS_PER_MILLI);
    }

    private static Timestamp timestamp(DataType type, long nanos) {
        return Timestamp.fromInstant(Instant.EPOCH.plusNanos(cutToPrecision(type, nanos)));
    }

    static Timestamp timestamp(DataType type, Instant moment) {
        return Timestamp.fromInstant(moment.with(ChronoField.NANO_OF_SECOND, cutToPrecision(type, moment.getNano())));
    }

    private static long cutToPrecision(DataType type, long nanos) {
        return nanos - Math.floorMod(nanos, (long) Math.pow(10, 9 - getPrecision(type)));
    }
}
