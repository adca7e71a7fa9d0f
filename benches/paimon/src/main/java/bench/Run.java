package bench;

import org.apache.paimon.fs.Path;

/** The command line. */
public final class Run {
    public static void main(String[] arguments) throws Exception {
        if (arguments.length == 4 && arguments[0].equals("write")) {
            write(arguments[1], new Lineitem(path(arguments[2])), path(arguments[3]));
        } else if (arguments.length > 4 && arguments[0].equals("database")) {
            var database = new Database(path(arguments[1]), path(arguments[2]), path(arguments[3]));
            for (int at = 4; at < arguments.length; at++) {
                String[] nameAndKey = arguments[at].split(":");
                database.write(nameAndKey[0], nameAndKey[1].split(","));
            }
        } else if (arguments.length == 2 && arguments[0].equals("time")) {
            FullScan.time(path(arguments[1]));
        } else if (arguments.length == 2 && arguments[0].equals("lookups")) {
            Lookups.serve(path(arguments[1]));
        } else if (arguments.length == 2 && arguments[0].equals("compactions")) {
            Compactions.serve(path(arguments[1]));
        } else {
            exitWithUsage();
        }
    }

    private static void write(String kind, Lineitem source, Path out) throws Exception {
        if (kind.equals("deletes")) {
            KeyedTables.deletes(source, out);
        } else if (kind.matches("runs-[1-9]\\d*")) {
            KeyedTables.runs(source, out, Integer.parseInt(kind.substring("runs-".length())));
        } else if (kind.equals("level-0")) {
            KeyedTables.levelZero(source, out);
        } else if (kind.equals("updated") || kind.equals("updated-vectors")) {
            KeyedTables.updated(source, out, kind.endsWith("vectors"));
        } else if (kind.equals("deep")) {
            KeyedTables.deep(source, out);
        } else if (kind.equals("parquet") || kind.equals("orc") || kind.equals("avro")) {
            AppendTables.inFormat(source, out, kind);
        } else if (kind.equals("evolved")) {
            AppendTables.evolved(source, out);
        } else if (kind.equals("many-files")) {
            ManyFiles.write(source, out);
        } else {
            exitWithUsage();
        }
    }

    private static Path path(String text) {
        return new Path(java.nio.file.Path.of(text).toAbsolutePath().toString());
    }

    private static void exitWithUsage() {
        System.err.println("usage: run write deletes|runs-N|level-0|updated[-vectors]|deep|many-files LINEITEM.parquet OUT");
        System.err.println("       run write parquet|orc|avro|evolved LINEITEM.parquet OUT");
        System.err.println("       run database INSERTED DELETED OUT TABLE:KEY,KEY...");
        System.err.println("       run time|lookups|compactions TABLE");
        System.exit(2);
    }
}
