package interop;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.paimon.types.DataType;
import org.apache.paimon.types.DataTypeJsonParser;
import org.apache.paimon.types.DataTypes;
import org.apache.paimon.types.RowType;

/** Columns and options from their SQL-like spelling. */
public final class Ddl {
    /** For example {@code id INT, tags MAP<STRING, ROW<x INT NOT NULL>>}. */
    public static RowType columns(String text) {
        var row = RowType.builder();
        for (String column : splitAtOuterCommas(text)) {
            String[] nameAndType = column.split("\\s+", 2);
            row.field(nameAndType[0], type(nameAndType[1]));
        }
        return row.build();
    }

    public static DataType type(String text) {
        int open = text.indexOf('<');
        if (open < 0) {
            return DataTypeJsonParser.parseAtomicTypeSQLString(text);
        }
        String inner = text.substring(open + 1, text.lastIndexOf('>'));
        List<String> parts = splitAtOuterCommas(inner);
        DataType type = switch (text.substring(0, open)) {
            case "ARRAY" -> DataTypes.ARRAY(type(inner));
            case "MULTISET" -> DataTypes.MULTISET(type(inner));
            case "MAP" -> DataTypes.MAP(type(parts.get(0)), type(parts.get(1)));
            case "VECTOR" -> DataTypes.VECTOR(Integer.parseInt(parts.get(1)), type(parts.get(0)));
            case "ROW" -> columns(inner);
            default -> throw new IllegalArgumentException("not a type: " + text);
        };
        return type.copy(!text.endsWith("NOT NULL"));
    }

    /** Each setting is {@code key=value}. */
    static Map<String, String> options(String... settings) {
        var options = new LinkedHashMap<String, String>();
        for (String setting : settings) {
            String[] keyAndValue = setting.split("=", 2);
            options.put(keyAndValue[0], keyAndValue[1]);
        }
        return options;
    }

    private static List<String> splitAtOuterCommas(String text) {
        var parts = new ArrayList<String>();
        int depth = 0;
        int start = 0;
        for (int at = 0; at < text.length(); at++) {
            char character = text.charAt(at);
            if (character == '<' || character == '(') {
                depth++;
            } else if (character == '>' || character == ')') {
                depth--;
            } else if (character == ',' && depth == 0) {
                parts.add(text.substring(start, at).strip());
                start = at + 1;
            }
        }
        parts.add(text.substring(start).strip());
        return parts;
    }
}
