/** Builds a JSON Schema and, with `Infer`, the type that it describes. */

import { type Json, pointer } from "./json.js";

export interface JsonSchema {
  properties?: Record<string, JsonSchema>;
  [keyword: string]: unknown;
}

export interface Schema<T> {
  readonly json: JsonSchema;
  readonly optional?: boolean;
  /** Never set: it carries the type. */
  readonly type?: T;
}

export type Infer<S> = S extends Schema<infer T> ? T : never;

/** Sinter's marks, and any keyword of JSON Schema. */
export interface Options<T> {
  description?: string;
  /** The host fills it in, so the provider always sees a value. */
  default?: T;
  /** A change needs a new object. */
  replace?: true;
  /** No two objects can share all the properties with this mark. */
  identity?: true;
  secret?: true;
  /** A list whose order means nothing. */
  unordered?: true;
  /** A property that cannot be read back. */
  writeOnly?: true;
  /** An attribute that no update changes. */
  stable?: true;
  /** An attribute that equals the property of this name, so that a preview knows it. */
  echo?: string;
  [keyword: string]: unknown;
}

type Fields = Record<string, Schema<unknown>>;
type OptionalKeys<F> = { [K in keyof F]: F[K] extends { optional: true } ? K : never }[keyof F];
type Shape<F> = { [K in Exclude<keyof F, OptionalKeys<F>>]: Infer<F[K]> } & {
  [K in OptionalKeys<F>]?: Infer<F[K]>;
};

const MARKS = ["replace", "identity", "secret", "unordered", "stable"];

function schema<T>(base: JsonSchema, { echo, ...options }: Options<T> = {}): Schema<T> {
  const json = { ...base, "x-echo": echo && pointer("", echo) } as JsonSchema;
  for (const [keyword, value] of Object.entries(options)) {
    json[MARKS.includes(keyword) ? `x-${keyword}` : keyword] = value;
  }
  return { json };
}

export const string = (options?: Options<string>): Schema<string> => schema({ type: "string" }, options);

export const boolean = (options?: Options<boolean>): Schema<boolean> => schema({ type: "boolean" }, options);

export const number = (options?: Options<number>): Schema<number> => schema({ type: "number" }, options);

/** An integer that a `number` holds exactly. */
export const integer = (options?: Options<number>): Schema<number> =>
  schema({ type: "integer", minimum: Number.MIN_SAFE_INTEGER, maximum: Number.MAX_SAFE_INTEGER }, options);

export const json = (options?: Options<Json>): Schema<Json> => schema({}, options);

export const oneOf = <const T extends Json>(values: readonly T[], options?: Options<NoInfer<T>>): Schema<T> =>
  schema({ enum: values }, options);

export const array = <T>(item: Schema<T>, options?: Options<NoInfer<T>[]>): Schema<T[]> =>
  schema({ type: "array", items: item.json }, options);

export const map = <T>(
  item: Schema<T>,
  options?: Options<Record<string, NoInfer<T>>>,
): Schema<Record<string, T>> => schema({ type: "object", additionalProperties: item.json }, options);

/** A field that may be absent. */
export const optional = <T>(field: Schema<T>): Schema<T> & { optional: true } => ({ ...field, optional: true });

export function object<F extends Fields>(fields: F, options?: Options<NoInfer<Shape<F>>>): Schema<Shape<F>> {
  const entries = Object.entries(fields);
  const properties = Object.fromEntries(entries.map(([name, field]) => [name, field.json]));
  const required = entries.filter(([, it]) => !it.optional && !("default" in it.json)).map(([name]) => name);
  return schema({ type: "object", properties, required, additionalProperties: false }, options);
}
