# shellcheck shell=bash
# Sourced by the test and benchmark scripts: where they keep tools and data, and how those get there.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/weir-dev
mkdir -p "$cache"

# provide NAME COMMAND...: unless $cache/NAME exists, runs the command in an empty folder, which then takes that name.
# A download that fails halfway therefore never passes for a whole one.
provide() {
  local folder=$cache/$1
  shift
  [ ! -d "$folder" ] || return 0
  echo "setting up $folder" >&2
  rm -rf "$folder.partial"
  mkdir -p "$folder.partial"
  (cd "$folder.partial" && "$@") >&2
  mv "$folder.partial" "$folder"
}

# maven_jars GROUP:NAME:VERSION...: copies these and what they depend on into `lib` in the working folder. MAVEN_BOM may
# name, in the same way, a POM that sets the versions of their dependencies.
maven_jars() {
  local dependencies='' managed='' artifact group name version
  for artifact in "$@"; do
    IFS=: read -r group name version <<<"$artifact"
    dependencies+="<dependency><groupId>$group</groupId><artifactId>$name</artifactId>"
    dependencies+="<version>$version</version></dependency>"
  done
  if [ -n "${MAVEN_BOM:-}" ]; then
    IFS=: read -r group name version <<<"$MAVEN_BOM"
    managed="<dependency><groupId>$group</groupId><artifactId>$name</artifactId><version>$version</version>"
    managed+="<type>pom</type><scope>import</scope></dependency>"
  fi
  cat >pom.xml <<POM
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>weir</groupId><artifactId>jars</artifactId><version>0</version>
  <dependencyManagement><dependencies>$managed</dependencies></dependencyManagement>
  <dependencies>$dependencies</dependencies>
</project>
POM
  mvn --quiet --batch-mode dependency:copy-dependencies -DoutputDirectory=lib
}

# Puts a Python with the packages of requirements.txt first on the PATH.
use_python_tools() {
  local venv=$cache/venv wanted=$root/tests/requirements.txt
  if ! cmp -s "$wanted" "$venv/requirements.txt"; then
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --requirement "$wanted" >&2
    cp "$wanted" "$venv/requirements.txt"
  fi
  PATH=$venv/bin:$PATH
}
