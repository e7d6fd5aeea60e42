"""The SDK suite's functions, as the suite's README describes them."""

from . import extras, plain, reaching, stateful

__all__ = ["extras", "plain", "reaching", "stateful"]
