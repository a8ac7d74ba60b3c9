import { type Digest, sizeOf } from '@offload/plugin';
import protobuf from 'protobufjs';

/**
 * The fields that we use, by their numbers in build.bazel.remote.execution.v2, google.bytestream and
 * google.longrunning. Enums are plain numbers.
 */
const { root } = protobuf.parse(`syntax = "proto3";
  message Digest { string hash = 1; int64 size = 2; }
  message Status { int32 code = 1; string message = 2; }
  message Pair { string name = 1; string value = 2; }
  message Platform { repeated Pair properties = 1; }
  message Node { string name = 1; Digest digest = 2; bool executable = 4; }
  message Directory { repeated Node files = 1; repeated Node directories = 2; }
  message Command {
    repeated string arguments = 1; repeated Pair environment = 2; repeated string outputFiles = 3;
    Platform platform = 5; repeated string outputPaths = 7;
  }
  message Action { Digest command = 1; Digest inputRoot = 2; bool doNotCache = 7; Platform platform = 10; }
  message ActionResult {
    repeated Node outputFiles = 2; int32 exitCode = 4;
    bytes stdout = 5; Digest stdoutDigest = 6; bytes stderr = 7; Digest stderrDigest = 8;
  }
  message ExecuteResponse { ActionResult result = 1; Status status = 3; }
  message Any { bytes value = 2; }
  message Operation { string name = 1; bool done = 3; Status error = 4; Any response = 5; }
  message ToolDetails { string name = 1; }
  message RequestMetadata { ToolDetails tool = 1; string invocation = 3; }

  message Updates { bool enabled = 1; }
  message CacheCapabilities {
    repeated int32 digestFunctions = 1; Updates updates = 2; int64 maxBatchSize = 4; int64 maxBlobSize = 8;
  }
  message ExecutionCapabilities { int32 digestFunction = 1; bool enabled = 2; repeated int32 digestFunctions = 5; }
  message Version { int32 major = 1; int32 minor = 2; }
  message Capabilities {
    CacheCapabilities cache = 1; ExecutionCapabilities execution = 2; Version low = 4; Version high = 5;
  }

  message GetCapabilities { string instance = 1; }
  message GetActionResult { string instance = 1; Digest action = 2; bool inlineStdout = 3; }
  message UpdateActionResult { string instance = 1; Digest action = 2; ActionResult result = 3; }
  message FindMissingBlobs { string instance = 1; repeated Digest digests = 2; }
  message MissingBlobs { repeated Digest digests = 2; }
  message Blob { Digest digest = 1; bytes data = 2; }
  message BatchUpdateBlobs { string instance = 1; repeated Blob blobs = 2; }
  message UpdatedBlob { Status status = 2; }
  message UpdatedBlobs { repeated UpdatedBlob blobs = 1; }
  message Read { string resource = 1; }
  message Chunk { bytes data = 10; }
  message Write { string resource = 1; int64 offset = 2; bool finish = 3; bytes data = 10; }
  message Written { int64 size = 1; }
  message Execute { string instance = 1; bool skipCache = 3; Digest action = 6; }
  message WaitExecution { string name = 1; }
`);

export interface WireDigest {
  hash: string;
  size: number;
}

export interface Status {
  code: number;
  message: string;
}

export interface Node {
  name: string;
  digest: WireDigest | null;
  executable?: true | undefined;
}

interface Pair {
  name: string;
  value?: string | undefined;
}

export interface WireResult {
  outputFiles: Node[];
  exitCode: number;
  stdout: Uint8Array;
  stdoutDigest: WireDigest | null;
  stderr: Uint8Array;
  stderrDigest: WireDigest | null;
}

/** What is hashed must be canonical, so there a field with its default value is left undefined. */
export interface Messages {
  Directory: { files: Node[]; directories: Node[] };
  Command: {
    arguments: string[];
    environment?: Pair[];
    outputFiles?: string[];
    outputPaths?: string[];
    platform?: { properties: Pair[] } | undefined;
  };
  Action: {
    command: WireDigest;
    inputRoot: WireDigest;
    doNotCache?: true | undefined;
    platform?: { properties: Pair[] } | undefined;
  };
  ActionResult: WireResult;
  ExecuteResponse: { result: WireResult | null; status: Status | null };
  Operation: { name: string; done: boolean; error: Status | null; response: { value: Uint8Array } | null };
  RequestMetadata: { tool: { name: string }; invocation: string };
  Capabilities: {
    cache: {
      digestFunctions: number[];
      updates: { enabled: boolean } | null;
      maxBatchSize: number;
      maxBlobSize: number;
    } | null;
    execution: { digestFunction: number; enabled: boolean; digestFunctions: number[] } | null;
    low: { major: number; minor: number } | null;
    high: { major: number; minor: number } | null;
  };
  GetCapabilities: { instance: string };
  GetActionResult: { instance: string; action: WireDigest; inlineStdout: boolean };
  UpdateActionResult: { instance: string; action: WireDigest; result: Partial<WireResult> };
  FindMissingBlobs: { instance: string; digests: WireDigest[] };
  MissingBlobs: { digests: WireDigest[] };
  BatchUpdateBlobs: { instance: string; blobs: { digest: WireDigest; data: Uint8Array }[] };
  UpdatedBlobs: { blobs: { status: Status | null }[] };
  Read: { resource: string };
  Chunk: { data: Uint8Array };
  Write: { resource: string; offset: number; finish: boolean; data: Uint8Array };
  Written: { size: number };
  Execute: { instance: string; skipCache: boolean; action: WireDigest };
  WaitExecution: { name: string };
}

const API = 'build.bazel.remote.execution.v2';

export const METADATA_HEADER = `${API}.requestmetadata-bin`;

/** Each method's service and response. Its request is the message of its own name. */
export const METHODS = {
  GetCapabilities: [`${API}.Capabilities`, 'Capabilities'],
  GetActionResult: [`${API}.ActionCache`, 'ActionResult'],
  UpdateActionResult: [`${API}.ActionCache`, 'ActionResult'],
  FindMissingBlobs: [`${API}.ContentAddressableStorage`, 'MissingBlobs'],
  BatchUpdateBlobs: [`${API}.ContentAddressableStorage`, 'UpdatedBlobs'],
  Read: ['google.bytestream.ByteStream', 'Chunk'],
  Write: ['google.bytestream.ByteStream', 'Written'],
  Execute: [`${API}.Execution`, 'Operation'],
  WaitExecution: [`${API}.Execution`, 'Operation'],
} as const;

export type Method = keyof typeof METHODS;
export type Response<M extends Method> = Messages[(typeof METHODS)[M][1]];

export function encode<Name extends keyof Messages>(name: Name, message: Messages[Name]): Buffer {
  const { buffer, byteOffset, length } = root.lookupType(name).encode(message).finish();
  return Buffer.from(buffer, byteOffset, length);
}

export function decode<Name extends keyof Messages>(name: Name, bytes: Uint8Array): Messages[Name] {
  const type = root.lookupType(name);
  return type.toObject(type.decode(bytes), { longs: Number, defaults: true }) as Messages[Name];
}

export function toWire(digest: Digest): WireDigest {
  return { hash: digest.slice(0, 64), size: sizeOf(digest) };
}

export function fromWire({ hash, size }: WireDigest): Digest {
  return `${hash}-${size}`;
}

/** Sorted by name, as the API demands. */
export function toPairs(entries: readonly (readonly [string, string])[]): Pair[] {
  // The API's order, which Buildbarn enforces: by name and then by value, in code points.
  const compare = (a: string, b: string): number => Buffer.compare(Buffer.from(a), Buffer.from(b));
  return entries
    .toSorted((a, b) => compare(a[0], b[0]) || compare(a[1], b[1]))
    .map(([name, value]) => ({ name, value: value || undefined }));
}
