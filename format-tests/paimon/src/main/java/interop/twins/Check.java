package interop.twins;

import java.util.List;
import java.util.Objects;

/** Assertions that hold whatever flags the JVM has. */
final class Check {
    static void that(boolean holds, String failure) {
        if (!holds) {
            throw new AssertionError(failure);
        }
    }

    static void same(String what, Object ours, Object javas) {
        if (!Objects.equals(ours, javas)) {
            throw new AssertionError("%s:%n  ours: %s%n  Java: %s".formatted(what, ours, javas));
        }
    }

    /** Names the first difference. */
    static void sameItems(String what, List<?> ours, List<?> javas) {
        String counted = "%s, %d for Java's %d".formatted(what, ours.size(), javas.size());
        for (int at = 0; at < Math.max(ours.size(), javas.size()); at++) {
            same(counted, at < ours.size() ? ours.get(at) : "none", at < javas.size() ? javas.get(at) : "none");
        }
    }
}
