from support import expected, run_manual_examples


def test_the_examples_run() -> None:
    dear = [price for price in expected("orders")["price"].to_pylist() if price > 20]
    assert sum(map(len, run_manual_examples(for_spark=False)["parts"])) == len(dear) > 0
