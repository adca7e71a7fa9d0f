package interop.twins;

import static org.apache.paimon.deletionvectors.DeletionVectorsIndexFile.DELETION_VECTORS_INDEX;
import static org.apache.paimon.types.DataTypeChecks.getPrecision;
import static org.apache.paimon.types.DataTypeChecks.getScale;

import java.io.IOException;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.temporal.ChronoField;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import org.apache.paimon.KeyValue;
import org.apache.paimon.Snapshot;
import org.apache.paimon.data.BinaryRow;
import org.apache.paimon.data.BinaryString;
import org.apache.paimon.data.Decimal;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.data.Timestamp;
import org.apache.paimon.data.serializer.InternalRowSerializer;
import org.apache.paimon.deletionvectors.Bitmap64DeletionVector;
import org.apache.paimon.deletionvectors.BitmapDeletionVector;
import org.apache.paimon.deletionvectors.BucketedDvMaintainer;
import org.apache.paimon.deletionvectors.DeletionVector;
import org.apache.paimon.deletionvectors.append.BaseAppendDeleteFileMaintainer;
import org.apache.paimon.format.FileFormat;
import org.apache.paimon.format.SimpleColStats;
import org.apache.paimon.io.CompactIncrement;
import org.apache.paimon.io.DataFileMeta;
import org.apache.paimon.io.DataIncrement;
import org.apache.paimon.manifest.FileKind;
import org.apache.paimon.manifest.FileSource;
import org.apache.paimon.manifest.ManifestEntry;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.paimon.stats.SimpleStatsConverter;
import org.apache.paimon.table.BucketMode;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.PrimaryKeyTableUtils;
import org.apache.paimon.table.sink.CommitMessageImpl;
import org.apache.paimon.types.DataType;
import org.apache.paimon.types.RowType;
import org.apache.paimon.utils.OptimizedRoaringBitmap64;
import org.apache.paimon.utils.SerializationUtils;
import org.apache.paimon.utils.StatsCollectorFactories;

/** Turns what the example {@code compact} has printed and written into a commit message. */
final class Committer {
    private final FileStoreTable table;
    private final JsonNode printed;
    private final Path out;
    private final Snapshot snapshot;
    private final BinaryRow partition;
    private final int bucket;
    private final RowType keyType;

    Committer(FileStoreTable table, JsonNode printed, Path out) {
        this.table = table;
        this.printed = printed;
        this.out = out;
        snapshot = table.snapshot(printed.get("snapshot").asLong());
        partition = SerializationUtils.deserializeBinaryRow(HexFormat.of().parseHex(printed.get("partition").asText()));
        bucket = printed.get("bucket").asInt();
        keyType = PrimaryKeyTableUtils.addKeyNamePrefix(table.schema().logicalTrimmedPrimaryKeysType());
    }

    /** Moves the new files into the table. */
    CommitMessageImpl message() throws IOException {
        var increment = new CompactIncrement(
                new ArrayList<>(), new ArrayList<>(), new ArrayList<>(), new ArrayList<>(), new ArrayList<>());
        var live = table.store().newScan().withSnapshot(snapshot).withPartitionBucket(partition, bucket).plan().files();
        for (JsonNode identity : printed.get("deleted")) {
            increment.compactBefore().add(find(identity, live));
        }
        for (JsonNode identity : printed.get("promoted")) {
            DataFileMeta file = find(identity, live);
            increment.compactBefore().add(file);
            increment.compactAfter().add(file.upgrade(printed.get("level").asInt()));
        }
        for (JsonNode file : printed.get("data_files")) {
            increment.compactAfter().add(adopt(file));
        }
        for (JsonNode file : printed.get("changelog_files")) {
            increment.changelogFiles().add(adopt(file));
        }
        if (table.coreOptions().deletionVectorsEnabled()) {
            if (table.bucketMode() == BucketMode.BUCKET_UNAWARE) {
                removeSharedVectors(increment);
            } else {
                replaceVectors(increment);
            }
        }
        int totalBuckets = printed.get("total_buckets").asInt();
        return new CommitMessageImpl(partition, bucket, totalBuckets, DataIncrement.emptyIncrement(), increment);
    }

    private static DataFileMeta find(JsonNode identity, List<ManifestEntry> live) {
        var extraFiles = new ArrayList<String>();
        identity.get("extra_files").forEach(name -> extraFiles.add(name.asText()));
        for (ManifestEntry entry : live) {
            DataFileMeta file = entry.file();
            String index = file.embeddedIndex() == null ? null : HexFormat.of().formatHex(file.embeddedIndex());
            if (file.fileName().equals(identity.get("name").asText())) {
                Check.same("the identity of " + file.fileName(),
                        Arrays.asList(identity.get("level").asInt(), extraFiles,
                                identity.get("embedded_index").textValue(), identity.get("external_path").textValue()),
                        Arrays.asList(file.level(), file.extraFiles(), index, file.externalPath().orElse(null)));
                return file;
            }
        }
        throw new AssertionError("no live file is " + identity);
    }

    private DataFileMeta adopt(JsonNode file) throws IOException {
        String name = file.get("name").asText();
        long size = file.get("size").asLong();
        var path = new org.apache.paimon.fs.Path(table.store().pathFactory().bucketPath(partition, bucket), name);
        Files.move(out.resolve(name), Path.of(path.toUri().getPath()));

        SimpleColStats[] columnStats = statistics(path, size);
        int firstValue = columnStats.length - table.rowType().getFieldCount();
        SimpleColStats[] valueStats = Arrays.copyOfRange(columnStats, firstValue, columnStats.length);
        SimpleColStats[] keyStats = table.schema().trimmedPrimaryKeys().stream()
                .map(key -> valueStats[table.rowType().getFieldIndex(key)])
                .toArray(SimpleColStats[]::new);
        var stored = new SimpleStatsConverter(table.rowType(), table.coreOptions().statsDenseStore())
                .toBinary(valueStats);
        return DataFileMeta.create(
                name, size, file.get("rows").asLong(),
                key(file.get("first_key")), key(file.get("last_key")),
                new SimpleStatsConverter(keyType).toBinaryAllMode(keyStats), stored.getValue(),
                file.get("sequence_numbers").get(0).asLong(), file.get("sequence_numbers").get(1).asLong(),
                file.get("schema_id").asLong(), file.get("level").asInt(), file.get("retractions").asLong(),
                null, FileSource.COMPACT, stored.getKey(), null, null);
    }

    /** Those of each column, from the footer. */
    private SimpleColStats[] statistics(org.apache.paimon.fs.Path path, long size) throws IOException {
        var options = table.coreOptions();
        RowType columns = table.rowType();
        if (!table.primaryKeys().isEmpty()) {
            columns = KeyValue.schema(options.dataFileThinMode() ? RowType.of() : keyType, columns);
        }
        var collectors = StatsCollectorFactories.createStatsFactories(
                options.statsMode(), options, columns.getFieldNames(), keyType.getFieldNames());
        var extractor = FileFormat.fromIdentifier("parquet", options.toConfiguration())
                .createStatsExtractor(columns, collectors);
        return extractor.orElseThrow().extract(table.fileIO(), path, size);
    }

    private BinaryRow key(JsonNode texts) {
        var key = new GenericRow(texts.size());
        for (int at = 0; at < texts.size(); at++) {
            key.setField(at, parse(keyType.getTypeAt(at), texts.get(at).asText()));
        }
        return new InternalRowSerializer(keyType).toBinaryRow(key).copy();
    }

    private static Object parse(DataType type, String text) {
        return switch (type.getTypeRoot()) {
            case BOOLEAN -> Boolean.valueOf(text);
            case TINYINT -> Byte.valueOf(text);
            case SMALLINT -> Short.valueOf(text);
            case INTEGER -> Integer.valueOf(text);
            case BIGINT -> Long.valueOf(text);
            case FLOAT -> Float.valueOf(text.replace("inf", "Infinity"));
            case DOUBLE -> Double.valueOf(text.replace("inf", "Infinity"));
            case DECIMAL -> Decimal.fromBigDecimal(new BigDecimal(text), getPrecision(type), getScale(type));
            case CHAR, VARCHAR -> BinaryString.fromString(text);
            case BINARY, VARBINARY -> HexFormat.of().parseHex(text);
            case DATE -> (int) LocalDate.parse(text).toEpochDay();
            case TIME_WITHOUT_TIME_ZONE -> LocalTime.parse(text).get(ChronoField.MILLI_OF_DAY);
            case TIMESTAMP_WITHOUT_TIME_ZONE -> Timestamp.fromLocalDateTime(LocalDateTime.parse(text));
            case TIMESTAMP_WITH_LOCAL_TIME_ZONE -> Timestamp.fromInstant(Instant.parse(text));
            default -> throw new IllegalArgumentException("no key has the type " + type);
        };
    }

    /** A bucket has one index file, which a commit of another replaces. */
    private void replaceVectors(CompactIncrement increment) throws IOException {
        var indexes = table.store().newIndexFileHandler();
        var vectors = BucketedDvMaintainer.factory(indexes)
                .create(partition, bucket, indexes.scan(snapshot, DELETION_VECTORS_INDEX, partition, bucket));
        for (JsonNode identity : printed.get("deleted")) {
            vectors.removeDeletionVectorOf(identity.get("name").asText());
        }
        for (JsonNode described : printed.get("deletion_vectors")) {
            byte[] bytes = Files.readAllBytes(out.resolve(described.get("name").asText()));
            DeletionVector vector = vectors.bitmap64() ? new Bitmap64DeletionVector() : new BitmapDeletionVector();
            OptimizedRoaringBitmap64.deserialize(ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN))
                    .forEach(vector::delete);
            Check.same("a vector's cardinality", described.get("cardinality").asLong(), vector.getCardinality());
            vectors.notifyNewDeletion(described.get("data_file").asText(), vector);
        }
        vectors.writeDeletionVectorsIndex().ifPresent(increment.newIndexFiles()::add);
    }

    /** Without buckets, a partition has any number of index files. */
    private void removeSharedVectors(CompactIncrement increment) {
        var indexes = table.store().newIndexFileHandler();
        var vectors = BaseAppendDeleteFileMaintainer.forUnawareAppend(indexes, snapshot, partition);
        for (JsonNode identity : printed.get("deleted")) {
            vectors.notifyRemovedDeletionVector(identity.get("name").asText());
        }
        for (var change : vectors.persist()) {
            var files = change.kind() == FileKind.ADD ? increment.newIndexFiles() : increment.deletedIndexFiles();
            files.add(change.indexFile());
        }
    }
}
