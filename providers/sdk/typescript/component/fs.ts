/** The part of `node:fs` that a provider has, within what `allow.dirs` grants. A relative path starts at `/`. */

import * as modes from "sinter:files/modes@0.1.0";
import { type Descriptor, getDirectories } from "wasi:filesystem/preopens@0.2.10";

import { join, using } from "./handles.js";

const LARGEST_PIECE = 65536;
const CODES: Record<string, string> = {
  access: "EACCES",
  denied: "EPERM",
  exist: "EEXIST",
  exists: "EEXIST",
  "insufficient-space": "ENOSPC",
  "is-directory": "EISDIR",
  "no-entry": "ENOENT",
  "not-directory": "ENOTDIR",
  "not-empty": "ENOTEMPTY",
  "not-found": "ENOENT",
  "not-permitted": "EPERM",
  "read-only": "EROFS",
};

interface Options {
  encoding?: string | null;
  flag?: string;
  force?: boolean;
  mode?: number;
  recursive?: boolean;
}

/** What stands for Node's `Buffer`. */
class Bytes extends Uint8Array {
  override toString(encoding = "utf8"): string {
    requireUtf8(encoding);
    return new TextDecoder("utf-8", { ignoreBOM: true }).decode(this);
  }
}

export function readFileSync(path: string, given?: string | Options): string | Uint8Array {
  const { encoding } = options(given, "encoding");
  const chunks: Uint8Array[] = [];
  open(path, {}, { read: true }, (file) => {
    for (let [offset, ended] = [0, false]; !ended; ) {
      let chunk;
      [chunk, ended] = file.read(BigInt(LARGEST_PIECE), BigInt(offset));
      chunks.push(chunk);
      offset += chunk.length;
    }
  });
  const bytes = new Bytes(join(chunks));
  return encoding ? bytes.toString(encoding) : bytes;
}

export function writeFileSync(path: string, data: string | ArrayBufferView, given?: string | Options): void {
  const { encoding, flag = "w", mode } = options(given, "encoding", "flag", "mode");
  requireUtf8(encoding ?? "utf8");
  if (!["w", "wx"].includes(flag)) throw new TypeError(`a provider's node:fs has no flag ${flag}`);
  const view = typeof data === "string" ? new TextEncoder().encode(data) : data;
  if (!ArrayBuffer.isView(view)) throw new TypeError("a file's data must be a string or a view of bytes");
  const bytes = new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
  let exclusive = flag === "wx";
  if (mode !== undefined) {
    unless(exclusive ? "" : "EEXIST", () => at(path, () => modes.create(absolute(path), mode)));
    exclusive = false;
  }
  open(path, { create: true, truncate: true, exclusive }, { write: true }, (file) => {
    for (let offset = 0; offset < bytes.length; ) {
      offset += Number(file.write(bytes.slice(offset, offset + LARGEST_PIECE), BigInt(offset)));
    }
  });
}

/** Unlike Node's, it throws if it cannot tell, so that a denial is not taken for a file that is gone. */
export function existsSync(path: string): boolean {
  return unless("ENOENT ENOTDIR", () => open(path, {}, { read: true }, () => true)) ?? false;
}

export function readdirSync(path: string, given?: string | Options): string[] {
  requireUtf8(options(given, "encoding").encoding ?? "utf8");
  const names: string[] = [];
  open(path, { directory: true }, { read: true }, (folder) =>
    using(folder.readDirectory(), (entries) => {
      for (let entry; (entry = entries.readDirectoryEntry()); ) names.push(entry.name);
    }),
  );
  return names.sort();
}

export function mkdirSync(path: string, given?: Options): void {
  const { recursive } = options(given, "recursive");
  if (recursive && unless("ENOENT", () => open(path, { directory: true }, { read: true }, () => true))) return;
  if (recursive) mkdirSync(`${path}/..`, given);
  at(path, (folder, rest) => folder.createDirectoryAt(rest));
}

export function rmSync(path: string, given?: Options): void {
  unless(options(given, "force").force ? "ENOENT" : "", () => unlinkSync(path));
}

export function unlinkSync(path: string): void {
  at(path, (folder, rest) => folder.unlinkFileAt(rest));
}

export function rmdirSync(path: string): void {
  at(path, (folder, rest) => folder.removeDirectoryAt(rest));
}

export function renameSync(path: string, newPath: string): void {
  at(path, (folder, rest) => at(newPath, (newFolder, newRest) => folder.renameAt(rest, newFolder, newRest)));
}

export function chmodSync(path: string, mode: number): void {
  at(path, () => modes.set(absolute(path), mode));
}

export default {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmdirSync,
  rmSync,
  unlinkSync,
  writeFileSync,
};

/** An option that would have no effect is refused. */
function options(given: string | Options | undefined, ...known: string[]): Options {
  const found = typeof given === "string" ? { encoding: given } : (given ?? {});
  const other = Object.keys(found).find((name) => !known.includes(name));
  if (other) throw new TypeError(`a provider's node:fs has no option ${other} here`);
  return found;
}

function requireUtf8(encoding: string): void {
  if (!/^utf-?8$/i.test(encoding)) throw new TypeError(`a provider's node:fs has no encoding ${encoding}`);
}

function unless<T>(codes: string, work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    const { code } = error as { code?: string };
    if (!code || !codes.split(" ").includes(code)) throw error;
  }
}

function absolute(path: string): string {
  const parts: string[] = [];
  for (const part of path.split("/")) {
    if (part === "..") parts.pop();
    else if (part && part !== ".") parts.push(part);
  }
  return `/${parts.join("/")}`;
}

function open<T>(path: string, how: Record<string, boolean>, use: Record<string, boolean>, work: (it: Descriptor) => T): T {
  return at(path, (folder, rest) => using(folder.openAt({ symlinkFollow: true }, rest, how, use), work));
}

let granted: [Descriptor, string][] | undefined;

/** Works in the innermost granted folder that holds `path`, and gives its errors Node's codes. */
function at<T>(path: string, work: (folder: Descriptor, rest: string) => T): T {
  const failure = (code: string, cause: string) => Object.assign(new Error(`${code}: ${cause}, ${path}`), { code, path });
  const within = (name: string) => absolute(name).replace(/\/?$/, "/");
  granted ??= getDirectories().sort(([, one], [, other]) => within(other).length - within(one).length);
  const [folder, name] = granted.find(([, name]) => within(path).startsWith(within(name))) ?? [];
  if (!folder) throw failure("EACCES", "`allow.dirs` grants no folder that holds it");
  try {
    return work(folder, absolute(path).slice(within(name ?? "").length) || ".");
  } catch (error) {
    const { payload } = error as { payload?: string | { tag: string } };
    const cause = typeof payload === "object" ? payload.tag : payload;
    throw cause ? failure(CODES[cause] ?? "EIO", cause.replaceAll("-", " ")) : error;
  }
}
