package interop.recipes;

import static java.util.stream.IntStream.range;

import interop.Recipes;
import interop.Source;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Random;
import java.util.stream.LongStream;
import org.apache.paimon.types.DataType;
import org.apache.paimon.utils.RoaringBitmap64;

/** The aggregate function {@code rbm64}, whose bytes hold a radix tree of containers. */
public final class WideBitmaps {
    public static void addTo(Recipes recipes) {
        recipes.add("rbm64", table -> {
            table.primaryKey("id").options("merge-engine=aggregation", "fields.members.aggregate-function=rbm64");
            table.create("id INT, members BYTES").fill("members", ((Source) WideBitmaps::bitmap).orNull(10));
            table.insert(range(0, 140)).insert(table.scattered(140, 80)).compactFully();
            table.insert(table.scattered(140, 60)).insert(table.scattered(140, 60)).compactAllBut(1);
            table.insert(table.scattered(150, 60));
        });
    }

    /** The unions grow through every size of node, and from arrays to bitmaps. */
    private static Object bitmap(DataType type, int id, Random random) {
        LongStream members = switch (id % 7) {
            case 0 -> random.longs(random.nextInt(3));
            case 1 -> random.longs(random.nextInt(30), 0, 1 << 19);
            case 2 -> random.longs(random.nextInt(25), 0, 1 << 24);
            case 3 -> random.longs(random.nextInt(60));
            case 4 -> random.longs(random.nextInt(40)).map(bits -> bits & 0x8100_0003_8001_00FFL);
            case 5 -> random.longs(random.nextInt(id < 40 ? 5000 : 10), -1 << 15, 0);
            default -> random.longs(random.nextInt(4), 0, 100);
        };
        var bitmap = new RoaringBitmap64();
        members.forEach(bitmap::add);
        try {
            return bitmap.serialize();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
