"""What only some SDKs can do, for `tests/e2e/languages.rs`."""

import idna
import weir


@weir.map  # The error's place.
def spoil(text: str) -> str:
    return text + "\ud800"


@weir.map
def use_package(domain: str) -> str:
    """The package imports its table for UTS 46 only now, when there are no files."""
    return idna.encode(domain, uts46=True).decode()
