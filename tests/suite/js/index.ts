// The functions of `../README.md`, in TypeScript.

export * from "./extras.ts";
export * from "./outside.ts";
export * from "./plain.ts";
export * from "./stateful.ts";
