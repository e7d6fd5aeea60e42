// What `weir-sdk` offers: types, and a way to declare each kind of function. Export a function to name it.

declare const held: unique symbol;

/** The type of a field or a record, whose values in JavaScript are `T`s. */
export interface Type<T> {
  readonly [held]: T;
}

/** The values of a type, as in `type Count = Infer<typeof Count>`. */
export type Infer<Of> = Of extends Type<infer T> ? T : never;

export const bool: Type<boolean>;
export const int32: Type<number>;
/** An `int64` in its full range. */
export const int64: Type<bigint>;
/** An `int64` as a number. A value beyond ±(2⁵³ − 1), which would be rounded, is its record's error. */
export const integer: Type<number>;
export const float64: Type<number>;
export const string: Type<string>;
export const bytes: Type<Uint8Array>;
/** Milliseconds since 1970, as from `Date.now()`. The least and the greatest time are `-Infinity` and `Infinity`. */
export const timestamp: Type<number>;
/** A `timestamp` in its full range. */
export const timestamp64: Type<bigint>;
/** The text of a JSON value. */
export const json: Type<string>;
export function list<T>(item: Type<T>): Type<T[]>;
export function optional<T>(type: Type<T>): Type<T | null>;
export function record<F extends Record<string, Type<unknown>>>(fields: F): Type<{ [N in keyof F]: Infer<F[N]> }>;

/** An error whose cause lies outside the record, which is therefore never set aside. */
export class TemporaryError extends Error {}

export type Awaitable<T> = T | PromiseLike<T>;
export type Emit<T> = (record: T) => void;

export interface Subtask {
  index: number;
  count: number;
}

/** `Own` is every handler's last argument: what `open` has returned, or else the config. */
export interface Hooks<Config, Own> {
  config?: Type<Config>;
  open?: (config: Config, subtask: Subtask) => Awaitable<Own>;
  close?: (own: Own) => unknown;
}

type Handler<Args extends unknown[], Result, Own> = (...args: [...Args, own: Own]) => Awaitable<Result>;

/** A function, or an object that has it as `run`. */
type Body<Args extends unknown[], Result, Config, Own, More = unknown> =
  Handler<Args, Result, Own> | (Hooks<Config, Own> & More & { run: Handler<Args, Result, Own> });

/** What a module exports. A test runs it with `weir-sdk/testing`. */
export interface Declared<Kind, In, Out, Config, More = unknown> {
  readonly [held]: { kind: Kind; input: In; output: Out; config: Config; more: More };
}

export function map<In, Out, Config = undefined, Own = Config>(
  input: Type<In>,
  output: Type<Out>,
  body: Body<[record: In], NoInfer<Out>, Config, Own>,
): Declared<"map", In, Out, Config>;

/** Declares a key selector. */
export const key: typeof map;

/** Declares how stored state of an old type becomes that of a new one. */
export function migrate<Old, New>(
  input: Type<Old>,
  output: Type<New>,
  run: (old: Old) => Awaitable<NoInfer<New>>,
): Declared<"map", Old, New, undefined>;

export function filter<In, Config = undefined, Own = Config>(
  input: Type<In>,
  body: Body<[record: In], boolean, Config, Own>,
): Declared<"filter", In, In, Config>;

export function flatMap<In, Out, Config = undefined, Own = Config>(
  input: Type<In>,
  output: Type<Out>,
  body: Body<[record: In, emit: Emit<Out>], unknown, Config, Own>,
): Declared<"flat-map", In, Out, Config>;

export function reduce<T, Config = undefined, Own = Config>(
  type: Type<T>,
  body: Body<[total: T, next: T], NoInfer<T>, Config, Own>,
): Declared<"reduce", T, T, Config>;

export function partition<Key, Config = undefined, Own = Config>(
  key: Type<Key>,
  body: Body<[key: Key, partitions: number], number, Config, Own>,
): Declared<"partition", Key, number, Config>;

/** A source gets its last position, which is null at first. It returns the next, or `ended`. */
export function source<Position, Out, Config = undefined, Own = Config>(
  position: Type<Position>,
  output: Type<Out>,
  body: Body<[position: Position | null, emit: Emit<Out>], NoInfer<Position> | typeof ended, Config, Own>,
): Declared<"source", Position, Out, Config>;

export const ended: unique symbol;

/** A sink may hold records back until its `flush`. */
export function sink<In, Config = undefined, Own = Config>(
  input: Type<In>,
  body: Body<[record: In], unknown, Config, Own, { flush?: (own: Own) => unknown }>,
): Declared<"sink", In, never, Config>;

/** A window that has fired. A count window spans from `-Infinity` to `Infinity`. */
export interface Window<Key> {
  key: Key;
  start: number;
  end: number;
}

export function window<In, Out, Key = undefined, Config = undefined, Own = Config>(
  input: Type<In>,
  output: Type<Out>,
  body: Body<[window: Window<Key>, records: In[], emit: Emit<Out>], unknown, Config, Own, { key?: Type<Key> }>,
): Declared<"window", Window<Key> & { records: In[] }, Out, Config>;

/** State gives and takes copies: a change to a value counts once that is put back. */
export interface ValueState<T> {
  get(): T | undefined;
  set(value: T): void;
  clear(): void;
}

export interface ListState<T> {
  readonly isEmpty: boolean;
  push(item: T): void;
  items(): T[];
  clear(): void;
}

export interface MapState<K, V> {
  get(key: K): V | undefined;
  has(key: K): boolean;
  set(key: K, value: V): void;
  delete(key: K): boolean;
  /** In the order of their keys. */
  entries(): [K, V][];
  clear(): void;
}

export interface State<T> {
  readonly [held]: { state: T };
}

export function valueState<T>(type: Type<T>): State<ValueState<T>>;
export function listState<T>(item: Type<T>): State<ListState<T>>;
export function mapState<K, V>(key: Type<K>, value: Type<V>): State<MapState<K, V>>;
/** One map for all keys, which only a record of the broadcast input may change. */
export function broadcastState<K, V>(key: Type<K>, value: Type<V>): State<MapState<K, V>>;

export interface Timer {
  kind: "event" | "processing";
  time: number;
}

export interface Context<Out, Key = undefined, Sides = unknown> {
  readonly emit: Emit<Out>;
  /** A function for each side output, which emits to it. */
  readonly side: { [N in keyof Sides]: Emit<Sides[N]> };
  readonly key: Key;
  /** The timer's time, or the record's event time. It throws if the stream has none. */
  readonly time: number;
  readonly hasTime: boolean;
  /** `-Infinity` before any has come, and `Infinity` once the input has ended. */
  readonly watermark: number;
  /** The clock that processing-time timers go by. */
  readonly now: number;
  setTimer(kind: Timer["kind"], time: number): void;
  deleteTimer(kind: Timer["kind"], time: number): void;
}

type OnEvent<Event, States, Out, Key, Sides, Own> = NoInfer<
  (event: Event, state: States, cx: Context<Out, Key, Sides>, own: Own) => unknown
>;

export function process<
  In,
  Out,
  Key = undefined,
  States = unknown,
  Sides = unknown,
  Right = never,
  Config = undefined,
  Own = Config,
>(
  input: Type<In>,
  output: Type<Out>,
  body: Hooks<Config, Own> & {
    key?: Type<Key>;
    state?: { [N in keyof States]: State<States[N]> };
    sides?: { [N in keyof Sides]: Type<Sides[N]> };
    right?: Type<Right>;
    run: OnEvent<In, States, Out, Key, Sides, Own>;
    onRight?: OnEvent<Right, States, Out, Key, Sides, Own>;
    onTimer?: OnEvent<Timer, States, Out, Key, Sides, Own>;
  },
): Declared<"process", In, Out, Config, { key: Key; state: States; sides: Sides; right: Right }>;
