package interop.recipes;

import static java.util.stream.IntStream.range;
import static org.apache.paimon.schema.SchemaChange.addColumn;
import static org.apache.paimon.schema.SchemaChange.dropColumn;
import static org.apache.paimon.schema.SchemaChange.setOption;

import interop.AppendDeletes;
import interop.Ddl;
import interop.Fixture;
import interop.History;
import interop.Recipes;
import interop.RowRanges;
import interop.Source;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.paimon.data.Blob;
import org.apache.paimon.data.BlobArrayPlaceholder;
import org.apache.paimon.data.BlobMapPlaceholder;
import org.apache.paimon.data.BlobPlaceholder;
import org.apache.paimon.fs.local.LocalFileIO;
import org.apache.paimon.types.BlobType;
import org.apache.paimon.types.DataField;

/** BLOB and VECTOR columns, in files of their own and among the other columns. */
public final class Blobs {
    private static final String PICTURES = "id INT, picture BLOB, text STRING";
    private static final String COLLECTIONS =
            "id INT, pages ARRAY<BLOB>, by_name MAP<STRING, BLOB>, by_number MAP<INT, BLOB>";
    private static final String EMBEDDINGS =
            "id INT, embedding VECTOR<FLOAT, 4>, text STRING, codes VECTOR<TINYINT, 3>";
    private static final String ROLLED = "blob.target-file-size=8 kb";
    private static final String VECTORS = "deletion-vectors.enabled=true";

    public static void addTo(Recipes recipes) {
        recipes.add("blob_plain", table -> append(table, PICTURES));
        recipes.add("blob_rolled", table -> append(table.options(ROLLED), PICTURES + ", sound BLOB NOT NULL"));
        recipes.add("blob_updated", Blobs::update);
        recipes.add("blob_collections", Blobs::collections);
        recipes.add("blob_vectors", Blobs::delete);
        recipes.add("blob_altered", Blobs::alter);
        recipes.add("blob_partitioned", table -> DataEvolution.enabled(table)
                .partitionedBy("part")
                .options(ROLLED, "file.format=orc")
                .create(PICTURES + ", part INT")
                .fill("part", Source.nth(id -> id % 2))
                .insert(range(0, 900)));
        recipes.add("blob_external_paths", table -> append(Layouts.withExternalPaths(table).options(ROLLED), PICTURES));
        recipes.add("blob_external_descriptors", Blobs::pointAtFiles);
        recipes.add("blob_external_as_descriptor",
                table -> append(table.options(ROLLED, "blob-as-descriptor=true"), PICTURES + ", pages ARRAY<BLOB>"));
        recipes.add("blob_external_managed", table -> managed(table));
        recipes.add("blob_external_managed_as_descriptor", table -> managed(table.options("blob-as-descriptor=true")));

        recipes.add("vector_inline", table -> Types.appendTwice(table.create(EMBEDDINGS + """
                , flags VECTOR<BOOLEAN, 2>, shorts VECTOR<SMALLINT, 1>, ints VECTOR<INT, 5>, longs VECTOR<BIGINT, 2>,
                doubles VECTOR<DOUBLE, 3> NOT NULL""")));
        recipes.add("vector_inline_merged", table -> Types.upsert(table.primaryKey("id").create(EMBEDDINGS)));
        recipes.add("vector_inline_avro",
                table -> Formats.inFormat(table, "avro").create(EMBEDDINGS).insert(range(0, 700)));
        recipes.add("vector_files", table -> append(table.options("vector.file.format=parquet"), EMBEDDINGS));
        recipes.add("vector_files_updated", Blobs::updateVectors);
    }

    private static RowRanges append(Fixture table, String columns) throws Exception {
        DataEvolution.enabled(table).create(columns);
        for (DataField column : table.open().rowType().getFields()) {
            if (BlobType.isBlobFileField(column.type())) {
                table.fill(column.name(), Source.WILD.orNull(15));
            }
        }
        return new RowRanges(table.insert(range(0, 500)).insert(range(500, 700)));
    }

    /** A placeholder keeps the row's older value, which may be behind another placeholder. */
    private static Source mostly(Object placeholder) {
        return (type, id, random) ->
                random.nextInt(3) > 0 ? placeholder : Source.WILD.orNull(20).value(type, id, random);
    }

    private static void update(Fixture table) throws Exception {
        RowRanges ranges = append(table.options(ROLLED), PICTURES + ", sound BLOB");
        table.fill("picture", mostly(BlobPlaceholder.INSTANCE)).fill("sound", mostly(BlobPlaceholder.INSTANCE));
        ranges.update("picture").update(range -> range == 0, "picture", "sound", "text").compact();
        ranges.update("sound");
    }

    private static void collections(Fixture table) throws Exception {
        RowRanges ranges = append(table.options("blob.target-file-size=24 kb"), COLLECTIONS);
        table.fill("pages", mostly(BlobArrayPlaceholder.INSTANCE)).fill("by_name", mostly(BlobMapPlaceholder.INSTANCE));
        ranges.update("pages", "by_name");
    }

    private static void delete(Fixture table) throws Exception {
        RowRanges ranges = append(table.options(ROLLED, VECTORS), PICTURES);
        AppendDeletes.commit(table.open(), position -> position >= 100 && position < 330 || position % 7 == 0);
        table.fill("picture", mostly(BlobPlaceholder.INSTANCE));
        ranges.update("picture").compact();
    }

    /** The added column has blob files for one range only, and placeholders with nothing behind them. */
    private static void alter(Fixture table) throws Exception {
        RowRanges ranges = append(table.options(ROLLED), PICTURES + ", sound BLOB");
        table.alter(addColumn("added", Ddl.type("BLOB")), dropColumn("sound"));
        table.fill("added", mostly(BlobPlaceholder.INSTANCE));
        ranges.update(range -> range == 1, "added");
        table.alter(addColumn("sound", Ddl.type("BLOB"))).fill("added", Source.WILD).insert(range(700, 800));
    }

    /** Descriptors of parts of two files, and of the whole of one, which a length of -1 stands for. */
    private static void pointAtFiles(Fixture table) throws Exception {
        Path folder = Files.createDirectories(table.folder.resolve("external"));
        var uris = new ArrayList<String>();
        for (String name : List.of("first.bin", "second.bin")) {
            var bytes = new byte[300];
            table.random.nextBytes(bytes);
            Path file = Files.write(folder.resolve(name), bytes);
            uris.add(uris.isEmpty() ? "file://" + file : file.toString());
        }
        DataEvolution.enabled(table).options("blob-descriptor-field=linked").create(PICTURES + ", linked BLOB");
        Source parts = (type, id, random) -> id % 50 == 0
                ? Blob.fromFile(LocalFileIO.create(), uris.get(0))
                : Blob.fromFile(LocalFileIO.create(), uris.get(id % 2), random.nextInt(200), random.nextInt(100));
        table.fill("linked", parts.orNull(15)).insert(range(0, 400)).insert(range(400, 500));
        new RowRanges(table).update(range -> range == 1, "linked");
    }

    /** A key table keeps descriptors of its own blob files in its data files. */
    private static void managed(Fixture table) throws Exception {
        table.primaryKey("id").options(ROLLED).create(PICTURES + ", pages ARRAY<BLOB>, by_name MAP<STRING, BLOB>");
        table.fill("picture", Source.WILD.orNull(15)).insert(range(0, 500));
        table.write(table.rows(table.scattered(600, 30), History.ALL_KINDS)).compactFully();
        table.insert(table.scattered(600, 10));
    }

    /** Java looks at a file's size only every 1,000 rows. The updates roll at other rows than the first write. */
    private static void updateVectors(Fixture table) throws Exception {
        DataEvolution.enabled(table).options(VECTORS, "vector.file.format=parquet", "vector.target-file-size=1 kb");
        var ranges = new RowRanges(table.create(EMBEDDINGS).insert(range(0, 2300)).insert(range(2300, 2500)));
        table.alter(setOption("vector.target-file-size", "1 mb"));
        ranges.update(range -> range == 0, "embedding");
        table.alter(setOption("vector.target-file-size", "1 kb"));
        ranges.update("codes", "text");
        AppendDeletes.commit(table.open(), position -> position > 900 && position < 1200 || position % 13 == 0);
    }
}
