"""The SDK suite's functions, as `../README.md` describes them."""

import plain
import reaching
import stateful

__all__ = ["plain", "reaching", "stateful"]
