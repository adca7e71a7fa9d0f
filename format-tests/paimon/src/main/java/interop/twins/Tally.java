package interop.twins;

import java.util.EnumMap;
import java.util.Map;

/** How often each thing has happened, which shows that a history has tested what it is meant to. */
final class Tally {
    enum Event {
        COMPACTIONS,
        OWN_PICKS,
        PROMOTED_FILES,
        COPIED_ROW_GROUPS,
        NEW_FILES,
        NEW_VECTORS,
        CHANGELOG_RECORDS,
        EXPIRED_ROWS,
        REFUSALS,
        EXPIRED_ROWS_ONLY_JAVA_SHOWS,
        KEYS_THAT_JAVA_SHOWS_TWICE,
        UNTOUCHED_ROWS_THAT_JAVA_ALTERS,
    }

    private final Map<Event, Long> counts = new EnumMap<>(Event.class);

    void add(Event event, long count) {
        if (count > 0) {
            counts.merge(event, count, Long::sum);
        }
    }

    void add(Tally other) {
        other.counts.forEach(this::add);
    }

    void require(Event event) {
        Check.that(counts.containsKey(event), "there were no " + event);
    }

    @Override
    public String toString() {
        return counts.toString().toLowerCase();
    }
}
