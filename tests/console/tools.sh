# shellcheck shell=bash
# Sourced by the console's scripts: installs what package.json lists, and links it here for the tests to import.

# shellcheck source=tests/cache.sh
. "$(dirname "${BASH_SOURCE[0]}")/../cache.sh"

install_console_tools() {
  cp "$root"/tests/console/package{,-lock}.json .
  npm ci --ignore-scripts --no-audit --no-fund
}

tools=console-tools-$(cksum <"$root/tests/console/package-lock.json" | cut -d ' ' -f 1)
provide "$tools" install_console_tools
tools=$cache/$tools
ln -sfn "$tools/node_modules" "$root/tests/console/node_modules"
PATH=$tools/node_modules/.bin:$PATH
# shellcheck disable=SC2034
console=$root/runtime/server/console
