// What only exists in a module: the host's interfaces, and the project's main file.

declare module "wasi:*";
declare module "weir:project";
declare module "weir:functions/state@0.1.0" {
  export const read: import("./wire.js").StateHost["read"];
  export const lookUp: import("./wire.js").StateHost["lookUp"];
}
