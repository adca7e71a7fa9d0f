package interop;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toList;

import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;

/** Tables by name, each as the steps that build it. */
public final class Recipes {
    public interface Recipe {
        void build(Fixture table) throws Exception;
    }

    private final Map<String, Recipe> byName = new LinkedHashMap<>();
    private final Map<String, String> zoneByName = new HashMap<>();

    @SafeVarargs
    static Recipes of(Consumer<Recipes>... families) {
        var recipes = new Recipes();
        for (var family : families) {
            family.accept(recipes);
        }
        return recipes;
    }

    public void add(String name, Recipe recipe) {
        addInZone("UTC", name, recipe);
    }

    /** A table that is written, and read for its answers, by a JVM with this default time zone. */
    public void addInZone(String zone, String name, Recipe recipe) {
        byName.put(name, recipe);
        zoneByName.put(name, zone);
    }

    Map<String, List<String>> namesByZone() {
        return names().stream().collect(groupingBy(zoneByName::get, LinkedHashMap::new, toList()));
    }

    Set<String> names() {
        return byName.keySet();
    }

    Recipe named(String name) {
        if (!byName.containsKey(name)) {
            throw new IllegalArgumentException("no table is called " + name + "; there are " + names());
        }
        return byName.get(name);
    }

    /** A name that ends in {@code *} stands for all that begin like it. */
    Recipes only(List<String> patterns) {
        var chosen = new Recipes();
        for (String pattern : patterns) {
            for (String name : matching(pattern)) {
                chosen.addInZone(zoneByName.get(name), name, named(name));
            }
        }
        return chosen;
    }

    private List<String> matching(String pattern) {
        if (!pattern.endsWith("*")) {
            return List.of(pattern);
        }
        String prefix = pattern.substring(0, pattern.length() - 1);
        List<String> names = names().stream().filter(name -> name.startsWith(prefix)).toList();
        if (names.isEmpty()) {
            throw new IllegalArgumentException("no table's name begins with " + prefix);
        }
        return names;
    }
}
