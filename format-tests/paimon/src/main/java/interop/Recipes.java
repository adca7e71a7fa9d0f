package interop;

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

    @SafeVarargs
    static Recipes of(Consumer<Recipes>... families) {
        var recipes = new Recipes();
        for (var family : families) {
            family.accept(recipes);
        }
        return recipes;
    }

    public void add(String name, Recipe recipe) {
        byName.put(name, recipe);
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

    Recipes only(List<String> names) {
        return of(chosen -> names.forEach(name -> chosen.add(name, named(name))));
    }
}
