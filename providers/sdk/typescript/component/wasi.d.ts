/** The JavaScript form of the imports in wit/deps. A failed call throws its error as `payload`. */

declare module "wasi:http/types@0.2.10" {
  export interface Variant {
    tag: string;
    val?: unknown;
  }
  type Outcome = { tag: "ok"; val: IncomingResponse } | { tag: "err"; val: Variant };

  export class Fields {
    static fromList(entries: [string, Uint8Array][]): Fields;
    entries(): [string, Uint8Array][];
  }
  export class OutgoingRequest {
    constructor(headers: Fields);
    body(): OutgoingBody;
    setMethod(method: Variant): void;
    setPathWithQuery(path: string): void;
    setScheme(scheme: Variant): void;
    setAuthority(authority: string): void;
  }
  export class OutgoingBody {
    static finish(body: OutgoingBody, trailers: undefined): void;
    write(): { blockingWriteAndFlush(contents: Uint8Array): void };
  }
  export interface IncomingResponse {
    status(): number;
    headers(): Fields;
    consume(): { stream(): { blockingRead(length: bigint): Uint8Array } };
  }
  export interface FutureIncomingResponse {
    subscribe(): { block(): void };
    get(): { val: Outcome };
  }
}

declare module "wasi:http/outgoing-handler@0.2.10" {
  import type { FutureIncomingResponse, OutgoingRequest } from "wasi:http/types@0.2.10";

  export function handle(request: OutgoingRequest, options: undefined): FutureIncomingResponse;
}

declare module "wasi:filesystem/preopens@0.2.10" {
  type Flags = Record<string, boolean>;

  export interface Descriptor {
    read(length: bigint, offset: bigint): [Uint8Array, boolean];
    write(buffer: Uint8Array, offset: bigint): bigint;
    readDirectory(): { readDirectoryEntry(): { name: string } | undefined };
    createDirectoryAt(path: string): void;
    openAt(pathFlags: Flags, path: string, openFlags: Flags, flags: Flags): Descriptor;
    removeDirectoryAt(path: string): void;
    renameAt(path: string, folder: Descriptor, newPath: string): void;
    unlinkFileAt(path: string): void;
  }
  export function getDirectories(): [Descriptor, string][];
}

declare module "sinter:files/modes@0.1.0" {
  export function set(path: string, mode: number): void;
  export function create(path: string, mode: number): void;
}

declare module "sinter:provider/host@0.1.0" {
  export function log(level: string, message: string): void;
}

/** The build points this name at provider.ts. */
declare module "sinter-provider" {
  const provider: import("../resource.js").Provider;
  export default provider;
}
