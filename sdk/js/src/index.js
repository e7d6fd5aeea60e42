// The package's entry. `types/index.d.ts` describes each of these.

export { TemporaryError } from "./errors.js";
export {
  ended,
  filter,
  flatMap,
  key,
  map,
  migrate,
  partition,
  process,
  reduce,
  sink,
  source,
  window,
} from "./functions.js";
export { broadcastState, listState, mapState, valueState } from "./state.js";
export {
  bool,
  bytes,
  float64,
  int32,
  int64,
  integer,
  json,
  list,
  optional,
  record,
  string,
  timestamp,
  timestamp64,
} from "./types.js";
