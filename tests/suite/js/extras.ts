// What only some SDKs can do, for `tests/e2e/languages.rs`.

import ipaddr from "ipaddr.js";
import { int32, map, string } from "weir-sdk";

export const spoil = map(string, int32, (text) => text.length + 0.5); // The error's place.

export const use_package = map(string, string, (address) => ipaddr.parse(address).toString());
