/** JSON that keeps every digit of an integer, and knows where its secrets are. */

/** An integer too large for a `number` is a `bigint`. */
export type Json = null | boolean | number | bigint | string | Json[] | { [key: string]: Json };

/** A value that the host masks and encrypts, wherever in an answer it stands. */
export class Secret {
  constructor(readonly value: Json) {}
}

export function pointer(parent: string, key: string | number): string {
  return `${parent}/${String(key).replaceAll("~", "~0").replaceAll("/", "~1")}`;
}

/** Whether one of the places is `place`, or lies above or below it. */
export function overlaps(places: string[], place: string): boolean {
  return places.some((it) => `${it}/`.startsWith(`${place}/`) || place.startsWith(`${it}/`));
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function parse(text: string): unknown {
  return JSON.parse(text, (_key, value: unknown, context?: { source?: string }) => {
    const digits = typeof value === "number" && !Number.isSafeInteger(value) ? context?.source : undefined;
    return digits && /^-?\d+$/.test(digits) ? BigInt(digits) : value;
  });
}

/** Adds the pointer of each `Secret` in `value` to `secrets`. */
export function stringify(value: unknown, secrets: string[] = [], place = ""): string {
  if (value instanceof Secret) {
    secrets.push(place);
    return stringify(value.value);
  }
  if (Array.isArray(value)) {
    return `[${value.map((item, index) => stringify(item, secrets, pointer(place, index))).join()}]`;
  }
  if (isObject(value) && typeof value.toJSON !== "function") {
    const fields = Object.entries(value)
      .filter(([, item]) => item !== undefined)
      .map(([key, item]) => `${JSON.stringify(key)}:${stringify(item, secrets, pointer(place, key))}`);
    return `{${fields.join()}}`;
  }
  return typeof value === "bigint" ? value.toString() : JSON.stringify(value ?? null);
}
