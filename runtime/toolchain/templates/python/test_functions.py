"""Run these with `pytest`. They need no WebAssembly."""

from functions import Count, add, split


def test_a_line_splits_into_lower_case_words() -> None:
    assert list(split(" The  weir ")) == [Count("the", 1), Count("weir", 1)]


def test_counts_add_up() -> None:
    assert add(Count("weir", 2), Count("weir", 1)) == Count("weir", 3)
