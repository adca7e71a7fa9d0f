package interop;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.paimon.CoreOptions.ChangelogProducer;
import org.apache.paimon.disk.IOManager;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.Table;
import org.apache.paimon.table.system.AuditLogTable;
import org.apache.paimon.table.system.BinlogTable;

/** Java's reading of a finished table's changes: between snapshots, of each snapshot, and as a stream. */
final class ChangeAnswers {
    private final FileStoreTable table;
    private final Path folder;
    private final IOManager scratch;

    ChangeAnswers(FileStoreTable table, Path folder, IOManager scratch) {
        this.table = table;
        this.folder = folder;
        this.scratch = scratch;
    }

    /** Returns them as {@code index.json} lists them. */
    Map<String, Object> write() throws Exception {
        boolean hasChangelog = table.coreOptions().changelogProducer() != ChangelogProducer.NONE;
        List<Long> ids = table.snapshotManager().snapshotIdStream().sorted().toList();
        var ranges = new ArrayList<Object>();
        for (String mode : hasChangelog ? List.of("delta", "changelog") : List.of("delta")) {
            long from = ids.get(0) - 1;
            for (long id : ids) {
                // Java reads any range in the newest schema, and pagehop in that of its end.
                if (table.snapshot(id).schemaId() == table.schema().id()) {
                    ranges.add(range(mode, from, id));
                    from = id;
                }
            }
        }
        var snapshots = new ArrayList<Object>();
        for (long id : ids) {
            snapshots.add(snapshot(id));
        }

        var entry = new LinkedHashMap<String, Object>();
        entry.put("ranges", ranges);
        entry.put("snapshots", snapshots);
        entry.put("stream_mode", hasChangelog ? "changelog" : "delta");
        entry.put("plans", plans());
        return entry;
    }

    private Map<String, Object> range(String mode, long from, long to) throws Exception {
        var view = table.copy(Map.of("incremental-between", from + "," + to, "incremental-between-scan-mode", mode));
        // Java fails to read a binlog of unmerged records with their sequence numbers.
        var entry = logs(view, mode + "-" + to, !table.coreOptions().tableReadSequenceNumberEnabled());
        entry.put("mode", mode);
        entry.put("from", from);
        entry.put("to", to);
        return entry;
    }

    private Map<String, Object> snapshot(long id) throws Exception {
        var entry = logs(table.copy(Map.of("scan.snapshot-id", "" + id)), "snapshot-" + id, true);
        entry.put("snapshot", id);

        var builder = table.copy(Map.of("scan.mode", "from-snapshot-full", "scan.snapshot-id", "" + id))
                .newReadBuilder();
        String file = "first-read-" + id + ".parquet";
        new Dump(builder, scratch).kindsAndRows(builder.newStreamScan().plan(), folder.resolve(file));
        entry.put("first_read", file);
        return entry;
    }

    private Map<String, Object> logs(FileStoreTable view, String label, boolean hasBinlog) throws Exception {
        var entry = new LinkedHashMap<String, Object>();
        entry.put("audit_log", dump(new AuditLogTable(view), label + "-audit-log.parquet"));
        if (hasBinlog) {
            entry.put("binlog", dump(new BinlogTable(view), label + "-binlog.parquet"));
        }
        return entry;
    }

    private String dump(Table log, String file) throws Exception {
        var builder = log.newReadBuilder();
        new Dump(builder, scratch).rows(builder.newScan().plan(), folder.resolve(file));
        return file;
    }

    /** A stream from the first commit on. It passes over the snapshots that have nothing for it. */
    private List<Object> plans() throws Exception {
        var builder = table.newReadBuilder();
        var scan = builder.newStreamScan();
        scan.restore(1L);
        var plans = new ArrayList<Object>();
        for (var plan = scan.plan(); !plan.splits().isEmpty(); plan = scan.plan()) {
            long id = scan.checkpoint() - 1;
            String file = "plan-" + id + ".parquet";
            new Dump(builder, scratch).kindsAndRows(plan, folder.resolve(file));
            plans.add(Map.of("snapshot", id, "expected", file));
        }
        return plans;
    }
}
