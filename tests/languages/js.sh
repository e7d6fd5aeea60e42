#!/usr/bin/env bash
# Checks the repository's JavaScript and TypeScript, and tests the SDK, its template and its manual under Node.
set -euo pipefail
# shellcheck source=tests/cache.sh
. "$(dirname "$0")/../cache.sh"
cd "$root"

# pinned PACKAGE [PROJECT]: the package at the version that a project pins, by default the build script.
pinned() { echo "$1@$(node --print "require('./${2:-sdk/js/build}/package.json').dependencies['$1']")"; }

packages=(@biomejs/biome@2.6.12 typescript@7.1.2 @types/node@20.19.25)
packages+=("$(pinned esbuild)" "$(pinned @jridgewell/sourcemap-codec)" "$(pinned ipaddr.js tests/suite/js)")
componentize=$(pinned @bytecodealliance/componentize-js)

install_tools() {
  npm install --prefix . --ignore-scripts --no-audit --no-fund "${packages[@]}"
  # Only its types are needed, and its dependencies are large.
  local folder=node_modules/${componentize%@*}
  mkdir -p "$folder"
  tar -xzf "$(npm pack --silent "$componentize")" -C "$folder" --strip-components=1 package/{package.json,types.d.ts}
  rm ./*.tgz
}

tools=js-tools-$(cksum <<<"${packages[*]} $componentize" | cut -d ' ' -f 1)
provide "$tools" install_tools
modules=$cache/$tools/node_modules
PATH=$modules/.bin:$PATH

listed() { git ls-files --cached --others --exclude-standard -- "$@"; }
# The console has types of its own, which tests/console/check checks.
mapfile -t sources < <(listed '*.js' '*.mjs' '*.ts' '*.mts' ':!*/console/*')
mapfile -t console < <(listed '*/console/*'.{js,ts,css} ':!*/vendor/libraries'.{js,css})

# A project as `weir new` makes it, with a file for each example of the manual.
project=$(mktemp -d)
trap 'rm -rf "$project"' EXIT
cp runtime/toolchain/templates/js/* "$project"
mkdir "$project/node_modules" "$project/manual"
ln -s "$root/sdk/js" "$project/node_modules/weir-sdk"
awk -v folder="$project/manual" '
  /^```/ { file = /^```[jt]s$/ ? folder "/line-" NR "." substr($0, 4) : ""; next }
  file { print > file }' docs/js-sdk.md

biome ci --colors=off --error-on-warnings --indent-style=space --line-width=120 "${sources[@]}" "${console[@]}"

cat >"$project/tsconfig.json" <<EOF
{
  "compilerOptions": {
    "strict": true, "checkJs": true, "noEmit": true, "allowImportingTsExtensions": true,
    "target": "es2024", "module": "preserve", "typeRoots": ["$modules/@types"], "types": ["node"],
    "paths": {
      "weir-sdk": ["$root/sdk/js/types/index.d.ts"],
      "weir-sdk/*": ["$root/sdk/js/types/*.d.ts"],
      "*": ["$modules/*"]
    }
  },
  "include": [$(printf '"%s", ' "${sources[@]/#/$root/}")"manual"]
}
EOF
tsc --project "$project"

cd "$project"
esbuild --log-level=warning --outdir=manual manual/*.ts
printf 'import "./%s";\n' manual/*.js >manual.test.js
node --test --test-reporter=dot "$root"/sdk/js/test/*.test.js ./*.test.js
