# shellcheck shell=bash disable=SC2154
# Sourced by tests/setup: Debian's PostgreSQL and MariaDB, each with a data folder for `database` to copy.

# What these packages depend on, as far as it matches a pattern. Its names differ from one release to the next.
dependencies() {
  apt-cache -o "Dir::State::Lists=$cache/apt" -o "Dir::Cache=$cache/apt" depends "${@:2}" |
    sed -nE "s/^ *Depends: (($1).*)/\1/p" | sort -u
}

# Gathers the unpacked libraries in `libraries`.
gather_libraries() {
  mkdir libraries
  find . -path './*lib/*-linux-gnu*/*.so*' -exec mv --target-directory libraries {} +
}

postgres() {
  local server libraries
  debian_package libpq5
  server=$(dependencies postgresql- postgresql)
  mapfile -t libraries < <(dependencies 'lib(icu|xml2|readline)' "$server" "${server/-/-client-}")
  debian_package "$server" "${server/-/-client-}" "${libraries[@]}"
  gather_libraries
  rm -r usr/lib/postgresql/*/lib/bitcode usr/share/{doc,locale} usr/share/postgresql/*/man
  "$root/tests/services/database" initialise postgres
}

mariadb() {
  local libraries
  debian_package mariadb-server-core mariadb-client-core libbsd0
  mapfile -t libraries < <(dependencies 'lib(aio|edit|ncurses|numa|pmem|uring)' mariadb-{server,client}-core)
  debian_package "${libraries[@]}"
  gather_libraries
  "$root/tests/services/database" initialise mariadb
}

provide postgres postgres
provide mariadb mariadb
