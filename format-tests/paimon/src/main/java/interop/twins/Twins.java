package interop.twins;

import static interop.twins.Tally.Event.*;
import static java.util.stream.IntStream.range;

import interop.AppendDeletes;
import interop.Fixture;
import interop.History;
import interop.twins.Reader.Line;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.paimon.CoreOptions.ChangelogProducer;
import org.apache.paimon.io.DataFileMeta;
import org.apache.paimon.schema.SchemaChange;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.sink.CommitMessage;
import org.apache.paimon.types.RowKind;

/** Two tables with the same writes. Java compacts one, and commits pagehop's compactions of the other. */
final class Twins {
    static final int TOP_LEVEL = 5;

    /** In place of a level: the example's own picker decides. */
    private static final int ANY_LEVEL = -1;

    /** Java rolls a file after a multiple of 1,000 rows, so this makes several. */
    private static final int KEYS = 2400;

    private final Scenario scenario;
    private final Fixture javas;
    private final Fixture ours;
    private final Compactor compactor;
    private final Random random;
    private final Tally tally = new Tally();

    /** No key has an id from here on. */
    private int end = KEYS;
    private int outFolders;
    private boolean wasRefused;
    private long javasComparedSnapshot;
    private long ourComparedSnapshot;

    Twins(Scenario scenario, Fixture javas, Fixture ours, Compactor compactor) {
        this.scenario = scenario;
        this.javas = javas;
        this.ours = ours;
        this.compactor = compactor;
        random = javas.random;
    }

    Tally play() throws Exception {
        for (Fixture twin : List.of(javas, ours)) {
            twin.options("target-file-size=12 kb", "parquet.block.size=6144", "parquet.page.row.count.limit=200");
            // Java would otherwise spend much of the run on opening manifests.
            twin.options("manifest.merge-min-count=3", "manifest.compression=null");
            scenario.definition().build(twin);
        }
        switch (scenario.plot()) {
            case UPSERTS -> playUpserts();
            case APPENDS -> playAppends();
            case UNTOUCHED_KEYS -> playUntouchedKeys();
        }
        return tally;
    }

    /** The outline is fixed, so that every seed looks keys up through several levels and can reuse bytes. */
    private void playUpserts() throws Exception {
        write(javas.scattered(KEYS, 90), History.ADDS);
        compactByJava(TOP_LEVEL);
        // Most of Java's row groups meet none of these keys.
        write(adjacent());
        compact(TOP_LEVEL);
        write(scattered());
        write(repeating());
        compact(4);

        alter();
        write(scattered());
        write(repeating());
        compact(random.nextInt(2, 4));
        write(repeating());
        compact(1);
        write(scattered());
        compact(ANY_LEVEL);
        write(repeating());
        compact(random.nextInt(3, 5));

        // Java looks keys up in our files, and merges them.
        write(scattered());
        compactByJava(random.nextInt(1, 3));
        write(scattered());
        compact(TOP_LEVEL);

        // Now the row groups are our own, and the new keys make a file that meets no other.
        write(adjacent());
        write(fresh(1000), History.ADDS);
        compact(TOP_LEVEL);
        write(scattered());
        compactByJava(TOP_LEVEL);

        // With expiry, every file has records that must go.
        if (javas.open().coreOptions().recordLevelExpireTime() == null) {
            tally.require(PROMOTED_FILES);
        }
        requireCoverage();
    }

    private void playAppends() throws Exception {
        write(range(0, KEYS));
        write(adjacent());
        // Positions mean the same rows only while both have the same files.
        if (javas.open().coreOptions().deletionVectorsEnabled()) {
            for (Fixture twin : List.of(javas, ours)) {
                AppendDeletes.commit(twin.open(), position -> position < 150 && position % 3 == 0);
            }
        }
        compact(0);
        alter();
        write(fresh(100));
        write(adjacent());
        compact(ANY_LEVEL);
        write(scattered());
        compact(0);
        write(scattered());
        compactByJava(0);
        requireCoverage();
    }

    /**
     * A file that is promoted to the top level keeps records that the merge function would alter. Java's next lookup
     * compaction alters them, though nothing was written to their keys, and logs no change. Ours keeps them.
     */
    private void playUntouchedKeys() throws Exception {
        write(range(0, KEYS));
        compact(TOP_LEVEL);
        List<Line> before = new Reader(javas.open()).rows();
        write(range(0, KEYS).filter(id -> id % 10 == 0));
        commitCompactions(TOP_LEVEL);

        var javasReader = new Reader(javas.open());
        var ourReader = new Reader(ours.open());
        List<Line> changelog = javasReader.changelogAfter(javasComparedSnapshot);
        Check.sameItems("the changelog", ourReader.changelogAfter(ourComparedSnapshot), changelog);
        Set<Integer> touched = changelog.stream().map(Line::id).collect(Collectors.toSet());
        List<Line> javasRows = javasReader.rows();
        var expected = new ArrayList<Line>();
        for (int at = 0; at < KEYS; at++) {
            expected.add(touched.contains(before.get(at).id()) ? javasRows.get(at) : before.get(at));
            tally.add(UNTOUCHED_ROWS_THAT_JAVA_ALTERS, expected.get(at).equals(javasRows.get(at)) ? 0 : 1);
        }
        Check.sameItems("the rows", ourReader.rows(), expected);
        tally.require(UNTOUCHED_ROWS_THAT_JAVA_ALTERS);
    }

    private void requireCoverage() {
        var options = javas.open().coreOptions();
        tally.require(NEW_FILES);
        // Java's row groups with INT96 do not fit into our files.
        if (!javas.open().rowType().toString().contains("TIMESTAMP(9)")) {
            tally.require(COPIED_ROW_GROUPS);
        }
        if (options.changelogProducer() != ChangelogProducer.NONE) {
            tally.require(CHANGELOG_RECORDS);
        }
        if (options.deletionVectorsEnabled() && !javas.open().primaryKeys().isEmpty()) {
            tally.require(NEW_VECTORS);
        }
        if (options.recordLevelExpireTime() != null) {
            tally.require(EXPIRED_ROWS);
        }
    }

    private IntStream scattered() {
        return javas.scattered(KEYS, random.nextInt(5, 20));
    }

    /** Keys repeat, within the commit and from one such commit to the next. */
    private IntStream repeating() {
        return random.ints(300, KEYS / 3, KEYS / 3 + 500);
    }

    private IntStream adjacent() {
        int start = random.nextInt(KEYS - 50);
        return range(start, start + 50);
    }

    private IntStream fresh(int count) {
        end += count;
        return range(end - count, end);
    }

    private void write(IntStream ids) throws Exception {
        write(ids, scenario.kinds());
    }

    private void write(IntStream ids, RowKind[] kinds) throws Exception {
        var rows = javas.rows(ids, kinds);
        javas.write(rows);
        ours.write(rows);
    }

    private void alter() throws Exception {
        for (SchemaChange change : scenario.changes()) {
            javas.alter(change);
            ours.alter(change);
        }
    }

    private void compactByJava(int level) throws Exception {
        for (Fixture twin : List.of(javas, ours)) {
            var levels = new LinkedHashMap<Bucket, Integer>();
            Bucket.allOf(twin.open()).forEach(bucket -> levels.put(bucket, level));
            JavaCompaction.commit(twin, levels);
        }
        compare("after Java has compacted both to level " + level);
    }

    private void compact(int level) throws Exception {
        List<Line> before = new Reader(javas.open()).rows();
        List<Integer> levels = commitCompactions(level);
        List<Line> after = compare("after compacting to the levels " + levels);

        var options = javas.open().coreOptions();
        if (wasRefused) {
            tally.add(REFUSALS, 1);
            Check.that(!before.equals(after), "a compaction was refused, but Java's has changed no row");
        } else if (!options.needLookup() && options.recordLevelExpireTime() == null) {
            Check.sameItems("the rows after and before a compaction that was not refused", after, before);
        }
        tally.add(EXPIRED_ROWS, expiredIn(before) - expiredIn(after));
    }

    /** In each bucket of both twins, all files up to the level go to that level. Returns the buckets' levels. */
    private List<Integer> commitCompactions(int level) throws Exception {
        FileStoreTable table = ours.open();
        var levels = new LinkedHashMap<Bucket, Integer>();
        var messages = new ArrayList<CommitMessage>();
        wasRefused = false;
        for (Bucket bucket : Bucket.allOf(table)) {
            Path out = ours.folder.resolve("out-" + outFolders++);
            JsonNode printed = runExample(table, bucket, level, out);
            if (printed != null && !printed.isNull()) {
                levels.put(bucket, printed.get("level").asInt());
                messages.add(adopt(table, bucket, printed, out));
                tally.add(OWN_PICKS, level == ANY_LEVEL ? 1 : 0);
            }
        }
        try (var commit = table.newBatchWriteBuilder().newCommit()) {
            commit.commit(messages);
        }
        JavaCompaction.commit(javas, levels);
        return List.copyOf(levels.values());
    }

    /** Returns null if the bucket has no file up to that level. */
    private JsonNode runExample(FileStoreTable table, Bucket bucket, int level, Path out) throws Exception {
        var flags = new ArrayList<String>();
        flags.add("--threads=" + random.nextInt(1, 4));
        flags.add("--now=" + System.currentTimeMillis());
        if (level == TOP_LEVEL) {
            flags.add("--full");
        } else if (level != ANY_LEVEL) {
            var names = bucket.files(table).stream().filter(file -> file.level() <= level)
                    .map(DataFileMeta::fileName).toList();
            if (names.isEmpty()) {
                return null;
            }
            flags.addAll(List.of("--level=" + level, "--files=" + String.join(",", names)));
        }
        Path location = ours.folder.resolve("table");
        try {
            return compactor.run(location, bucket.name(), out, flags);
        } catch (Compactor.Refusal refusal) {
            wasRefused = true;
            flags.add("--allow-changed-rows");
            return compactor.run(location, bucket.name(), out, flags);
        }
    }

    private CommitMessage adopt(FileStoreTable table, Bucket bucket, JsonNode printed, Path out) throws Exception {
        var message = new Committer(table, printed, out).message();
        var increment = message.compactIncrement();
        var newFiles = new ArrayList<>(increment.compactAfter());
        newFiles.removeIf(file -> increment.compactBefore().stream()
                .anyMatch(old -> old.fileName().equals(file.fileName())));
        newFiles.addAll(increment.changelogFiles());

        List<String> javasColumns = javasColumns();
        for (DataFileMeta file : newFiles) {
            NewFiles.checkMetadata(table, bucket, file);
            Check.sameItems("the nodes of a Parquet schema", NewFiles.columns(table, bucket, file), javasColumns);
        }
        tally.add(COMPACTIONS, 1);
        tally.add(NEW_FILES, newFiles.size());
        tally.add(PROMOTED_FILES, printed.get("promoted").size());
        tally.add(COPIED_ROW_GROUPS, printed.get("copied_row_groups").asLong());
        tally.add(NEW_VECTORS, printed.get("deletion_vectors").size());
        return message;
    }

    /** Those of a file that Java has written in the newest schema. */
    private List<String> javasColumns() throws Exception {
        FileStoreTable table = javas.open();
        for (Bucket bucket : Bucket.allOf(table)) {
            for (DataFileMeta file : bucket.files(table)) {
                if (file.schemaId() == table.schema().id()) {
                    return NewFiles.columns(table, bucket, file);
                }
            }
        }
        throw new AssertionError("Java has written no file in the newest schema");
    }

    /** Compares the rows, and the changelog since the last comparison. Returns Java's rows. */
    private List<Line> compare(String when) throws Exception {
        var ourReader = new Reader(ours.open());
        var javasReader = new Reader(javas.open());
        List<Line> ourRows = ourReader.rows();
        List<Line> javasRows = javasReader.rows();
        Check.that(!javasRows.isEmpty(), "there are no rows " + when);
        Check.sameItems("the rows " + when, ourRows, withoutStaleRows(javasRows, ourRows));

        int low = ourRows.get(random.nextInt(ourRows.size())).id();
        int high = low + 120;
        List<Line> sought = ourRows.stream().filter(row -> low <= row.id() && row.id() <= high).toList();
        Check.sameItems("the filtered rows " + when, ourReader.rowsBetween(low, high), sought);

        List<Line> changelog = javasReader.changelogAfter(javasComparedSnapshot);
        Check.sameItems("the changelog " + when, ourReader.changelogAfter(ourComparedSnapshot), changelog);
        tally.add(CHANGELOG_RECORDS, changelog.size());
        javasComparedSnapshot = javasReader.table().latestSnapshot().orElseThrow().id();
        ourComparedSnapshot = ourReader.table().latestSnapshot().orElseThrow().id();
        return javasRows;
    }

    /** Java's lookup passes over an expired record, so no vector hides it once its key is updated or deleted. */
    private List<Line> withoutStaleRows(List<Line> javasRows, List<Line> ourRows) {
        var options = javas.open().coreOptions();
        if (!options.deletionVectorsEnabled() || options.recordLevelExpireTime() == null) {
            return javasRows;
        }
        var shownByUs = new HashSet<>(ourRows);
        List<Line> kept = javasRows.stream().filter(row -> !row.isExpired() || shownByUs.contains(row)).toList();
        tally.add(EXPIRED_ROWS_ONLY_JAVA_SHOWS, javasRows.size() - kept.size());
        Map<Integer, Long> rowsById = javasRows.stream()
                .collect(Collectors.groupingBy(Line::id, Collectors.counting()));
        tally.add(KEYS_THAT_JAVA_SHOWS_TWICE, rowsById.values().stream().filter(rows -> rows > 1).count());
        return kept;
    }

    private static long expiredIn(List<Line> rows) {
        return rows.stream().filter(Line::isExpired).count();
    }
}
