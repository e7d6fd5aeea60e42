"""The SDK suite's functions, as the suite's README describes them."""

from . import plain, reaching, stateful

__all__ = ["plain", "reaching", "stateful"]
