# shellcheck shell=bash
# Where the coordinator is: one line in HDFS, with its URL and its certificate in Base64. It needs $weir and $FOLDER.
# `weir` itself reads and writes it, so that a container needs no Java.

# copy SOURCE SINK: runs that job on lines of text. Its summary is of no interest, but an error is.
copy() {
  local said steps="[source: { $1, format: text }, sink: { $2, format: text }]"
  local job="{ checkpoint: false, parallelism: 1, steps: $steps }"
  { said=$(timeout --foreground 30 "${weir:?}" run /dev/stdin <<<"$job" 2>&1 >&3); } 3>&1 && return
  echo "${said:-HDFS has not answered}" >&2
  return 1
}

# publish_address URL CERTIFICATE
publish_address() {
  echo "$1 $(base64 --wrap 0 "$2")" >published
  copy "type: file, path: '$PWD/published'" "type: file, path: '$FOLDER/yarn/address-v1', mode: overwrite"
}

# Prints the line, or fails if there is none. For a moment there may be two, of which the last is newer.
read_address() {
  copy "type: file, path: '$FOLDER/yarn/address-v1'" "type: print" | tail -n 1 | grep .
}

# unpack_address LINE CERTIFICATE: writes that file, and prints the URL.
unpack_address() {
  base64 --decode <<<"${1#* }" >"$2" && echo "${1%% *}"
}
