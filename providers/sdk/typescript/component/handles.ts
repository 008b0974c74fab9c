/** For working with the host's handles, and with what is read from them. */

const DISPOSE = (Symbol as { dispose?: symbol }).dispose ?? Symbol.for("dispose");

/** Drops a handle when `work` is done with it: WASI wants children dropped before their parents. */
export function using<H extends object, T>(resource: H, work: (resource: H) => T): T {
  try {
    return work(resource);
  } finally {
    (resource as Record<symbol, () => void>)[DISPOSE]?.();
  }
}

export function join(chunks: Uint8Array[]): Uint8Array {
  const whole = new Uint8Array(chunks.reduce((length, chunk) => length + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    whole.set(chunk, offset);
    offset += chunk.length;
  }
  return whole;
}
