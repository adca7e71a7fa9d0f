package interop;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.disk.IOManager;
import org.apache.paimon.fs.local.LocalFileIO;
import org.apache.paimon.options.ExpireConfig;
import org.apache.paimon.schema.FileSystemSchemaManager;
import org.apache.paimon.schema.Schema;
import org.apache.paimon.schema.SchemaChange;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.FileStoreTableFactory;
import org.apache.paimon.table.sink.BatchTableWrite;
import org.apache.paimon.table.sink.BatchWriteBuilder;
import org.apache.paimon.table.sink.CommitMessage;
import org.apache.paimon.types.RowKind;

/** A table being built. Nothing is compacted unless a recipe asks for it. */
public final class Fixture implements AutoCloseable {
    public interface Work {
        void doWith(BatchTableWrite write) throws Exception;
    }

    public interface Step {
        void run() throws Exception;
    }

    public final Path folder;
    public final Random random;
    public final Answers answers;

    private final org.apache.paimon.fs.Path location;
    private final IOManager scratch = IOManager.create(System.getProperty("java.io.tmpdir"));
    private final Rows rows;
    private final Compactions compactions = new Compactions(this);
    private final Schema.Builder definition = Schema.newBuilder().options(Ddl.options(
            "parquet.page.row.count.limit=100",
            "parquet.page.size=2048",
            "parquet.block.size=16384"));
    private final List<String> unorderedColumns = new ArrayList<>();
    private Step afterAnswers = () -> {};
    private boolean answersChanges;
    private boolean answersSystemTables;
    private String branch = "main";

    public Fixture(Path folder, Random random) {
        this.folder = folder;
        this.random = random;
        location = new org.apache.paimon.fs.Path(folder.resolve("table").toString());
        rows = new Rows(random);
        answers = new Answers(folder.resolve("expected"), scratch);
    }

    public Fixture primaryKey(String... columns) {
        definition.primaryKey(columns);
        return options("bucket=1");
    }

    public Fixture partitionedBy(String... columns) {
        definition.partitionKeys(columns);
        return this;
    }

    public Fixture options(String... settings) {
        definition.options(Ddl.options(settings));
        return this;
    }

    public Fixture comment(String text) {
        definition.comment(text);
        return this;
    }

    /** Creates the table, with the keys and options given so far. */
    public Fixture create(String columns) throws Exception {
        Ddl.columns(columns).getFields().forEach(column -> definition.column(column.name(), column.type()));
        new FileSystemSchemaManager(LocalFileIO.create(), location).createTable(definition.build());
        return this;
    }

    public Fixture fill(String column, Source source) {
        rows.fill(open().rowType().getField(column), source);
        return this;
    }

    /** Names columns whose elements Java returns in no particular order. */
    public Fixture unordered(String... columns) {
        unorderedColumns.addAll(List.of(columns));
        return this;
    }

    /** Has Java read the table's changes too. */
    public Fixture withChanges() {
        answersChanges = true;
        return this;
    }

    /** Has Java read the system tables too. */
    public Fixture withSystemTables() {
        answersSystemTables = true;
        return this;
    }

    /** Changes the table once Java has read it, in a way that Java would not follow. */
    public void afterAnswers(Step step) {
        afterAnswers = step;
    }

    public FileStoreTable open() {
        var main = FileStoreTableFactory.create(LocalFileIO.create(), location);
        return branch.equals("main") ? main : main.switchToBranch(branch);
    }

    public Fixture switchTo(String branch) {
        this.branch = branch;
        return this;
    }

    public Fixture alter(SchemaChange... changes) throws Exception {
        open().schemaManager().commitChanges(changes);
        return this;
    }

    /** About {@code percent} of the ids below {@code end}. */
    public IntStream scattered(int end, int percent) {
        return IntStream.range(0, end).filter(id -> random.nextInt(100) < percent);
    }

    /** A row for each id, of a kind drawn from {@code kinds}. */
    public List<InternalRow> rows(IntStream ids, RowKind... kinds) {
        return rows.make(open().schema(), ids, () -> kinds[random.nextInt(kinds.length)]);
    }

    public Fixture insert(IntStream ids) throws Exception {
        return write(rows(ids, RowKind.INSERT));
    }

    public Fixture delete(IntStream ids) throws Exception {
        return write(rows(ids, RowKind.DELETE));
    }

    public Fixture write(List<InternalRow> rows) throws Exception {
        return write(writer(), rows);
    }

    public Fixture write(BatchWriteBuilder writer, List<InternalRow> rows) throws Exception {
        commit(writer, write -> {
            for (InternalRow row : rows) {
                write.write(row);
            }
        });
        return this;
    }

    public BatchWriteBuilder writer() {
        return open().copy(Ddl.options("write-only=true")).newBatchWriteBuilder();
    }

    public List<CommitMessage> commit(BatchWriteBuilder writer, Work work) throws Exception {
        try (var write = writer.newWrite().withIOManager(scratch); var commit = writer.newCommit()) {
            work.doWith(write);
            List<CommitMessage> messages = write.prepareCommit();
            commit.commit(messages);
            return messages;
        }
    }

    public void commit(List<CommitMessage> messages) throws Exception {
        try (var commit = writer().newCommit()) {
            commit.commit(messages);
        }
    }

    public Fixture compactFully() throws Exception {
        compactions.full();
        return this;
    }

    /** Merges each bucket's newer runs into one, and leaves the {@code spared} oldest alone. */
    public Fixture compactAllBut(int spared) throws Exception {
        compactions.partial(spared);
        return this;
    }

    public Fixture expireAllButLatest() {
        open().newExpireSnapshots()
                .config(ExpireConfig.builder().snapshotRetainMin(1).snapshotRetainMax(1).build())
                .expire();
        return this;
    }

    /** Returns the table's entry for {@code index.json}. */
    Map<String, Object> writeAnswers() throws Exception {
        FileStoreTable main = switchTo("main").open();
        var entry = new LinkedHashMap<String, Object>();
        entry.put("name", folder.getFileName().toString());
        entry.putAll(answers.write(main));
        if (answersSystemTables) {
            entry.put("system_tables", answers.writeSystemTables(main));
        }
        if (answersChanges) {
            entry.put("changes", new ChangeAnswers(main, folder.resolve("expected"), scratch).write());
        }
        afterAnswers.run();
        entry.put("primary_keys", main.primaryKeys());
        entry.put("compactions", compactions.entries());
        if (!unorderedColumns.isEmpty()) {
            entry.put("unordered_columns", unorderedColumns);
        }
        return entry;
    }

    @Override
    public void close() throws Exception {
        scratch.close();
    }
}
