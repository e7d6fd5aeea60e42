#!/usr/bin/env bash
# Checks all Go in the repository, and runs its native tests and the examples in the SDK's manual.
set -euo pipefail
# shellcheck source=tests/cache.sh
. "$(dirname "$0")/../cache.sh"
cd "$root"

if ! command -v go >/dev/null; then
  echo "the tests need Go 1.25 or later: install it, as with \`apt install golang-go\`" >&2
  exit 1
fi

staticcheck_version=v0.7.0
# It reads only the code of the Go that it was built with, and of older ones.
staticcheck=staticcheck-$staticcheck_version-$(go env GOVERSION)
install_staticcheck() { GOBIN=$PWD go install "honnef.co/go/tools/cmd/staticcheck@$staticcheck_version"; }
provide "$staticcheck" install_staticcheck

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

files() { git ls-files --cached --others --exclude-standard -- "$1"; }

# The manual's blocks are the files of one project.
manual=$scratch/manual
mkdir "$manual"
cp runtime/toolchain/templates/go/go.mod "$manual"
awk -v folder="$manual" '
  /^```go$/ { text = ""; inside = 1; next }
  inside && /^```$/ {
    file = folder "/line" NR (text ~ /func (Test|Example)/ ? "_test" : "") ".go"
    printf "%s%s", (text ~ /^package / ? "" : "package main\n\n"), text >file
    inside = 0
  }
  inside { text = text $0 "\n" }
' docs/go-sdk.md

mapfile -t sources < <(files '*.go')
unformatted=$("$(go env GOROOT)/bin/gofmt" -d "${sources[@]}" "$manual" 2>&1) || true
if [ -n "$unformatted" ]; then
  echo "$unformatted" >&2
  exit 1
fi

check_module() (
  cd "$1"
  if [ "$PWD" != "$root/sdk/go" ]; then
    # A project's own copy of the SDK is there only after a build, and may be old.
    export GOWORK=$scratch/go.work
    rm -f "$GOWORK"
    go work init "$PWD"
    go work edit "-replace=weir=$root/sdk/go"
  fi
  go vet ./...
  GOOS=wasip1 GOARCH=wasm go vet ./...
  GOOS=wasip1 GOARCH=wasm "$cache/$staticcheck/staticcheck" ./...
  go test -vet=off ./... | { grep -vF '[no test files]' || true; }
)

mapfile -t manifests < <(files '*go.mod')
for manifest in "${manifests[@]}" "$manual/go.mod"; do
  check_module "$(dirname "$manifest")"
done
