package interop.twins;

import interop.Fixture;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.paimon.utils.FileIOUtils;

/** Plays the scenarios, and goes on past one that fails so that one run reports them all. */
public final class Main {
    public static void main(String[] arguments) throws InterruptedException {
        if (arguments.length < 3) {
            System.err.println("usage: twins COMPACT OUT SEED [NAME...]");
            System.exit(2);
        }
        var compactor = new Compactor(Path.of(arguments[0]).toAbsolutePath());
        Path out = Path.of(arguments[1]).toAbsolutePath().normalize();
        long seed = Long.parseLong(arguments[2]);
        var names = List.of(arguments).subList(3, arguments.length);
        List<Scenario> scenarios = names.isEmpty() ? Scenarios.all() : names.stream().map(Scenarios::named).toList();

        var threads = Executors.newFixedThreadPool(Runtime.getRuntime().availableProcessors(), Main::daemon);
        var results = new ArrayList<Future<Tally>>();
        for (Scenario scenario : scenarios) {
            results.add(threads.submit(() -> play(scenario, compactor, out.resolve(scenario.name()), seed)));
        }
        var total = new Tally();
        int failures = 0;
        for (int at = 0; at < scenarios.size(); at++) {
            try {
                Tally tally = results.get(at).get();
                System.out.println(scenarios.get(at).name() + " " + tally);
                total.add(tally);
            } catch (ExecutionException failure) {
                System.err.printf("FAILED %s, seed %d: ", scenarios.get(at).name(), seed);
                failure.getCause().printStackTrace();
                failures++;
            }
        }
        System.out.printf("%d histories, %d failed %s%n", scenarios.size(), failures, total);
        if (names.isEmpty() && failures == 0) {
            List.of(Tally.Event.values()).forEach(total::require);
        }
        System.exit(failures == 0 ? 0 : 1);
    }

    private static Thread daemon(Runnable work) {
        var thread = new Thread(work);
        thread.setDaemon(true);
        return thread;
    }

    /** The tables stay only if they differ. */
    private static Tally play(Scenario scenario, Compactor compactor, Path folder, long seed) throws Exception {
        FileIOUtils.deleteDirectory(folder.toFile());
        var random = new Random(seed * 1_000_003 + scenario.name().hashCode());
        try (var javas = new Fixture(folder.resolve("javas"), random);
                var ours = new Fixture(folder.resolve("ours"), random)) {
            Tally tally = new Twins(scenario, javas, ours, compactor).play();
            FileIOUtils.deleteDirectory(folder.toFile());
            return tally;
        }
    }
}
