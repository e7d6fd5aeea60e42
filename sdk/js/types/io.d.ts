// What `weir-sdk/io` offers: TCP and files, as far as a step's `allow` lists them. Under Node they work too.

/** It throws if it breaks, or ends before what was asked for has come. */
export interface Connection {
  write(data: string | Uint8Array): Promise<void>;
  /** Whatever comes next, which is empty once the other side has closed. */
  read(): Promise<Uint8Array>;
  readExactly(length: number): Promise<Uint8Array>;
  /** The next line, without its `\n` or `\r\n`. */
  readLine(): Promise<string>;
  close(): void;
}

export function connect(host: string, port: number): Promise<Connection>;

export function readBytes(path: string): Uint8Array;

/** A file that is not UTF-8 is an error. */
export function readText(path: string): string;
