// The functions of `../README.md`, in TypeScript.

export * from "./outside.ts";
export * from "./plain.ts";
export * from "./stateful.ts";
