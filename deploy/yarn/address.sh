# shellcheck shell=bash
# Where the coordinator is: one line in HDFS, with its URL and its certificate in Base64. It needs $weir and $FOLDER.
# `weir` itself reads and writes it, so that a container needs no Java.

copy() {
  timeout --foreground 30 "${weir:?}" run /dev/stdin \
    <<<"{ checkpoint: false, parallelism: 1, steps: [source: { $1, format: text }, sink: { $2, format: text }] }"
}

# publish_address URL CERTIFICATE
publish_address() {
  echo "$1 $(base64 --wrap 0 "$2")" >published
  copy "type: file, path: '$PWD/published'" "type: file, path: '$FOLDER/yarn/address', mode: overwrite"
}

# Prints the line, or fails if there is none. For a moment there may be two, of which the last is newer.
read_address() {
  copy "type: file, path: '$FOLDER/yarn/address'" "type: print" | tail -n 1 | grep .
}

# unpack_address LINE CERTIFICATE: writes that file, and prints the URL.
unpack_address() {
  base64 --decode <<<"${1#* }" >"$2" && echo "${1%% *}"
}
