#!/usr/bin/env bash
# Checks the Python SDK, every Python project and the SDK's manual, and runs their tests natively.
set -euo pipefail
# shellcheck source=tests/cache.sh
. "$(dirname "$0")/../cache.sh"
cd "$root"

# The suite imports the first.
pinned=(idna==3.22 mypy==2.4.1 pytest==9.2.0 ruff==0.17.5)
name=$(IFS=- && echo "python-sdk-${pinned[*]//==/-}")
provide "$name" python3 -m pip install --quiet --disable-pip-version-check --target . "${pinned[@]}"
export PYTHONPATH=$cache/$name:$root/sdk/python MYPYPATH=$root/sdk/python PYTHONPYCACHEPREFIX=$cache/$name/bytecode

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The manual's examples build on each other, so they make one file, in which each keeps its line number.
awk '/^```/ { inside = /^```python$/; print ""; next } { print inside ? $0 : "" }' \
  docs/python-sdk.md >"$scratch/manual.py"
grep -q '^assert' "$scratch/manual.py"

# Each has a `functions.py`, so each is checked by itself, from its own folder.
for manifest in $(git ls-files --cached --others --exclude-standard -- '*pyproject.toml'); do
  project=${manifest%/*}
  (
    cd "$project"
    settings=(--no-cache --config "$root/sdk/python/pyproject.toml")
    "$cache/$name/bin/ruff" format --check --quiet "${settings[@]}" .
    "$cache/$name/bin/ruff" check --quiet "${settings[@]}" .
    python3 -m mypy --strict --no-error-summary --cache-dir "$cache/$name/types/$project" .
    if git ls-files --cached --others --exclude-standard -- '*test_*.py' | grep -q .; then
      python3 -m pytest --quiet -p no:cacheprovider
    fi
  )
done

cd "$scratch"
python3 -m mypy --strict --no-error-summary --cache-dir "$cache/$name/types/manual" manual.py
python3 -c 'import manual, weir._decorators as it; it.functions(it.declarations)'
