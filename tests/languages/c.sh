#!/usr/bin/env bash
# Checks all C: its format, GCC's warnings and analyzer, the SDK's tests, the template's, and the manual's examples.
set -euo pipefail
# shellcheck source=tests/cache.sh
. "$(dirname "$0")/../cache.sh"
cd "$root"

formatter=clang-format-23.1.8
provide "$formatter" python3 -m pip install --quiet --disable-pip-version-check --target . \
  "clang-format==${formatter##*-}"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

files() { git ls-files --cached --others --exclude-standard -- "$@"; }

# The manual's examples make one program, whose last part tests the others.
awk '/^```/ { inside = ($0 == "```c"); if (inside && seen++) print ""; next } inside' \
  docs/c-sdk.md >"$work/manual_test.c"

{ files '*.c' '*.h' && echo "$work/manual_test.c"; } |
  xargs "$cache/$formatter/clang_format/data/bin/clang-format" --style=file:.clang-format --dry-run --Werror

strict=(-I sdk/c -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Werror -ftrack-macro-expansion=0)
# The analyzer loses its way in the loops that macros make, so it gets the SDK's own files. GCC does not know the
# attributes that name a module's imports and exports.
printf '%s\n' sdk/c/*.c sdk/c/wasm/*.c | xargs -n 1 -P 2 gcc "${strict[@]}" -Wno-attributes -fanalyzer -S -o /dev/null
files '*.c' ':!sdk/c' | xargs gcc "${strict[@]}" -fsyntax-only

checked=(cc "${strict[@]}" -g "-fsanitize=address,undefined" -fno-sanitize-recover=all)
for source in sdk/c/*.c; do
  "${checked[@]}" -c "$source" -o "$work/$(basename "$source" .c).o"
done
for test in $(files '*_test.c') "$work/manual_test.c"; do
  "${checked[@]}" "$test" "$work"/*.o -o "$work/test"
  # The leak checker needs ptrace, which containers often forbid.
  ASAN_OPTIONS=detect_leaks=0 "$work/test" >/dev/null
done

# is_refused CODE MESSAGE: the first error in a faulty declaration says what is wrong.
is_refused() {
  local first
  first=$(cc -I sdk/c -include weir.h -fsyntax-only -x c - <<<"$1" 2>&1 | grep -m 1 'error:') || true
  [[ $first == *"$2"* ]] || { echo "for $1, expected an error with \"$2\", but got: $first" >&2 && exit 1; }
}
is_refused 'WEIR_RECORD(point, (double, x), (float, y));' "does not know the type \`float\`"
is_refused 'WEIR_OPTIONAL(once, bool); WEIR_OPTIONAL(twice, once);' 'is optional already'
is_refused 'weir_status f(int32_t n, bool *keep); WEIR_FILTER(f, int64_t);' "expected \`weir_status f(int64_t,"
is_refused 'weir_status f(double x, double *y); WEIR_MAP(f, double, double, WEIR_CONFIG(double));' 'const double *)'
