/** Finds the author's files and lines for a stack trace, in the source map that the build appends. */

interface SourceMap {
  sources: string[];
  mappings: string;
}

export interface Frame {
  name: string;
  place: string;
}

const MOST_FRAMES = 24;
const FRAME = /^(?:async\*)?(.*?)@.*provider\.js:(\d+):(\d+)$/gm;
const OWN_SOURCE = /^(sdk|node_modules\/sinter-sdk)\//;
const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/** The frames of an error that are not the SDK's, from the innermost. */
export function frames(error: unknown): Frame[] {
  const map = (globalThis as { sinterSourceMap?: SourceMap }).sinterSourceMap;
  if (!(error instanceof Error) || !map) return [];
  const found = [...(error.stack ?? "").matchAll(FRAME)].slice(0, MOST_FRAMES);
  const wanted = found.map(([, name = "", line, column]) => ({ name, line: Number(line), column: Number(column) }));
  const places: string[] = [];
  const lines = map.mappings.split(";", Math.max(0, ...wanted.map(({ line }) => line)));
  let [source, sourceLine] = [0, 1];
  for (const [index, segments] of lines.entries()) {
    let column = 1;
    for (const segment of segments.split(",")) {
      const [right = 0, nextSource = 0, down = 0] = numbers(segment);
      [column, source, sourceLine] = [column + right, source + nextSource, sourceLine + down];
      wanted.forEach((frame, at) => {
        if (frame.line === index + 1 && frame.column >= column) places[at] = `${map.sources[source]}:${sourceLine}`;
      });
    }
  }
  const placed = wanted.map(({ name }, at) => ({ name, place: places[at] ?? "" }));
  return placed.filter(({ place }) => place && !OWN_SOURCE.test(place));
}

/** Each number comes five bits at a time, from the lowest, which is its sign. */
function numbers(segment: string): number[] {
  const found = [];
  let [bits, shift] = [0, 0];
  for (const letter of segment) {
    const digit = DIGITS.indexOf(letter);
    [bits, shift] = [bits | ((digit & 31) << shift), shift + 5];
    if (digit < 32) {
      found.push(bits & 1 ? -(bits >>> 1) : bits >>> 1);
      [bits, shift] = [0, 0];
    }
  }
  return found;
}
