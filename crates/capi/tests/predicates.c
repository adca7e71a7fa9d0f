// Predicates that are built node by node.

#include <string.h>

#include "support.h"

static Rows passing(PagehopPredicate *predicate) {
    return scan_orders(options_with(predicate));
}

static PagehopPredicate *compare(const char *name, PagehopComparison comparison, PagehopLiteral literal) {
    PagehopPredicate *predicate;
    OK(pagehop_predicate_compare(COLUMN(name), comparison, &literal, &predicate));
    return predicate;
}

static PagehopPredicate *negate(PagehopPredicate *inner) {
    PagehopPredicate *predicate;
    OK(pagehop_predicate_not(inner, &predicate));
    pagehop_predicate_free(inner);
    return predicate;
}

TEST(each_comparison_keeps_its_rows) {
    PagehopLiteral id = integer_literal(1201);
    CHECK_ROWS(passing(compare("order_id", PAGEHOP_COMPARE_EQ, id)), 1, 1201);
    CHECK_ROWS(passing(compare("order_id", PAGEHOP_COMPARE_NOT_EQ, id)), 1499, 1724549);
    CHECK_ROWS(passing(compare("order_id", PAGEHOP_COMPARE_LT, id)), 700, 445350);
    CHECK_ROWS(passing(compare("order_id", PAGEHOP_COMPARE_LT_EQ, id)), 701, 446551);
    CHECK_ROWS(passing(compare("order_id", PAGEHOP_COMPARE_GT, id)), 799, 1279199);
    CHECK_ROWS(passing(compare("order_id", PAGEHOP_COMPARE_GT_EQ, id)), 800, 1280400);

    PagehopPredicate *predicate;
    PagehopColumn product = COLUMN("product");
    OK(pagehop_predicate_compare_columns(product, PAGEHOP_COMPARE_LT, COLUMN("region"), &predicate));
    CHECK_ROWS(passing(predicate), 800, 1280400);
}

TEST(typed_literals_need_no_sql) {
    uint8_t unscaled[] = {1999 % 256, 1999 / 256};
    PagehopLiteral price = {.size = sizeof price, .kind = PAGEHOP_LITERAL_DECIMAL, .scale = 2};
    price.bytes = (PagehopBytes){unscaled, sizeof unscaled};
    CHECK_ROWS(passing(compare("price", PAGEHOP_COMPARE_EQ, price)), 300, 345450);

    PagehopLiteral first_of_february = {.size = sizeof(PagehopLiteral), .kind = PAGEHOP_LITERAL_DATE};
    first_of_february.integer = 20120;
    CHECK_ROWS(passing(compare("day", PAGEHOP_COMPARE_LT, first_of_february)), 300, 45150);

    CHECK_ROWS(passing(compare("region", PAGEHOP_COMPARE_EQ, text_literal("' OR 1 = 1 --"))), 0, 0);
}

TEST(lists_tuples_and_arrays_of_keys_keep_their_rows) {
    PagehopPredicate *predicate;
    PagehopLiteral products[] = {text_literal("mug"), text_literal("lamp")};
    OK(pagehop_predicate_in(COLUMN("product"), products, COUNT_OF(products), &predicate));
    CHECK_ROWS(passing(predicate), 600, 689400);

    PagehopColumn columns[] = {COLUMN("product"), COLUMN("region")};
    PagehopLiteral tuples[] = {products[0], text_literal("east"), products[1], text_literal("west")};
    OK(pagehop_predicate_in_tuples(columns, 2, tuples, 4, &predicate));
    CHECK_ROWS(passing(predicate), 300, 344690);
    INVALID(pagehop_predicate_in_tuples(columns, 2, tuples, 3, &predicate), "3 literals make no tuples");

    int64_t keys[] = {1202, 5000, 1204};
    const void *buffers[] = {NULL, keys};
    struct ArrowSchema schema = {.format = "l", .release = release_schema};
    struct ArrowArray array = {.length = 3, .n_buffers = 2, .buffers = buffers, .release = release_array};
    OK(pagehop_predicate_in_array(COLUMN("order_id"), &schema, &array, &predicate));
    CHECK(array.release == NULL);
    CHECK_ROWS(passing(predicate), 2, 2406);
}

TEST(patterns_keep_their_rows) {
    PagehopPredicate *predicate;
    OK(pagehop_predicate_starts_with(COLUMN("product"), text_bytes("m"), &predicate));
    CHECK_ROWS(passing(predicate), 300, 344850);
    OK(pagehop_predicate_starts_with(COLUMN("product"), text_bytes("%"), &predicate));
    CHECK_ROWS(passing(predicate), 0, 0);
    OK(pagehop_predicate_like(COLUMN("product"), text_bytes("%e_l%"), &predicate));
    CHECK_ROWS(passing(predicate), 300, 345450);
    OK(pagehop_predicate_like(COLUMN("customer"), text_bytes("a%"), &predicate));
    CHECK_ROWS(passing(predicate), 0, 0);
    OK(pagehop_predicate_ilike(COLUMN("customer"), text_bytes("a%"), &predicate));
    CHECK_ROWS(passing(predicate), 272, 313653);
}

TEST(a_column_may_be_a_field_of_a_struct) {
    PagehopText names[] = {"pair", "x"};
    PagehopPredicate *predicate;
    OK(pagehop_predicate_is_null((PagehopColumn){names, 2}, &predicate));
    PagehopFile *file = open_file("past-tables/altered_not_null/expected/latest.parquet");
    CHECK_ROWS(finish(start_file(file, options_with(predicate))), 24, -11284);
}

TEST(a_bloom_filter_keeps_what_it_may_hold) {
    uint8_t block[32] = {0};
    PagehopPredicate *predicate;
    OK(pagehop_predicate_bloom_filter("order_id", (PagehopBytes){block, sizeof block}, &predicate));
    CHECK_ROWS(passing(predicate), 0, 0);
    memset(block, 0xFF, sizeof block);
    OK(pagehop_predicate_bloom_filter("order_id", (PagehopBytes){block, sizeof block}, &predicate));
    CHECK_ROWS(passing(predicate), ORDER_COUNT, ORDER_ID_SUM);
}

TEST(and_or_and_not_have_three_values) {
    PagehopPredicate *east = parse("region = 'east'");
    PagehopPredicate *returned = parse("status = 'returned'");
    const PagehopPredicate *parts[] = {east, returned};
    PagehopPredicate *predicate;
    OK(pagehop_predicate_or(parts, 2, &predicate));
    CHECK_ROWS(passing(predicate), 708, 458442);
    OK(pagehop_predicate_and(parts, 2, &predicate));
    CHECK_ROWS(passing(predicate), 0, 0);
    OK(pagehop_predicate_and(NULL, 0, &predicate));
    CHECK_ROWS(passing(predicate), ORDER_COUNT, ORDER_ID_SUM);
    CHECK_ROWS(passing(negate(east)), 800, 1280400);
    pagehop_predicate_free(returned);

    OK(pagehop_predicate_unknown(&predicate));
    CHECK_ROWS(passing(predicate), 0, 0);
    OK(pagehop_predicate_unknown(&predicate));
    CHECK_ROWS(passing(negate(predicate)), 0, 0);
}

TEST(a_long_chain_is_one_level_and_deep_nesting_is_refused) {
    PagehopPredicate *chain = parse("FALSE");
    for (int id = 1201; id <= 1500; id++) {
        PagehopPredicate *link = compare("order_id", PAGEHOP_COMPARE_EQ, integer_literal(id));
        PagehopPredicate *longer;
        OK(pagehop_predicate_or((const PagehopPredicate *[]){chain, link}, 2, &longer));
        pagehop_predicate_free(chain);
        pagehop_predicate_free(link);
        chain = longer;
    }
    CHECK(passing(chain).count == 300);

    PagehopPredicate *deep = parse("order_id = 1201");
    for (int level = 0; level < 256; level++) {
        deep = negate(deep);
    }
    PagehopPredicate *deeper;
    INVALID(pagehop_predicate_not(deep, &deeper), "deeper than 256");
    CHECK_ROWS(passing(deep), 1, 1201);
}
