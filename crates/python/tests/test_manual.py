from support import expected, run_examples


def test_the_examples_of_the_python_page_run() -> None:
    dear = [price for price in expected("orders")["price"].to_pylist() if price > 20]
    assert sum(map(len, run_examples("docs/python.md")["parts"])) == len(dear) > 0


def test_the_examples_of_the_pushdown_page_run() -> None:
    assert run_examples("docs/pushdown.md")["table"].metrics["rows"] < 10


def test_the_example_of_the_readme_runs() -> None:
    shipped = expected("orders")["status"].to_pylist().count("shipped")
    assert run_examples("README.md")["shipped"].collect().height == shipped > 0
