import type { Command, Executor, Plan, Reader, RemoteCache } from '@offload/core';
import type { Config, TargetBase } from '../../project/src/config/config.ts';

/** The built-in features are plugins too, and use nothing that yours can't. */
export interface Plugin {
  name: string;
  /** Ways to compile a language. A user's plugin comes before the built-in ones. */
  toolchains?: readonly Platform[];
  /** Kinds of target, by the name that a config's `kind` gives. */
  kinds?: Readonly<Record<string, Kind>>;
  /** A cache behind the local one, if one is configured. It should connect on first use, since a no-op makes none. */
  cache?(request: RemoteRequest): RemoteCache | undefined;
  /** The same for the workers of `--remote-exec`. */
  executor?(request: RemoteRequest): Executor | undefined;
  /** Called when the build or the watch ends, or when the config is loaded anew. */
  dispose?(): void | Promise<void>;
}

export interface RemoteRequest {
  /** The config's `remote`, and the config's file for errors. The launcher has neither. */
  remote?: Config['remote'];
  file?: string;
  env: Readonly<Record<string, string | undefined>>;
  /** It will serve many builds, so a server that was given up deserves another try. */
  lasting: boolean;
  /** Where the many processes of one build can leave each other word of a bad server. */
  notesDir?: string | undefined;
  signal: AbortSignal | undefined;
  /** Only the first warning is shown. */
  warn(message: string): void;
}

/** A family of languages and archs, and how to find a compiler for them. */
export interface Platform {
  name: string;
  /** The extensions of each language. */
  languages: Readonly<Record<string, readonly string[]>>;
  /** The environment variable that names each language's compiler. */
  variables?: Readonly<Record<string, string>>;
  /** Present for a platform that builds device code. */
  archs?: ArchNames;
  find(request: ToolchainRequest, reader: Reader): Promise<Toolchain>;
}

export interface ArchNames {
  /** The right spelling of one of this platform's archs, given in lower case; nothing for any other text. */
  parse(text: string): string | undefined;
  /** What a user who wrote this may have meant. */
  suggest(text: string): string[];
  example: string;
  /** The archs that `offload doctor` tries. */
  usual: readonly string[];
}

export interface ToolchainRequest {
  language: string;
  /** The compiler that the user chose, and the key or variable that says so. */
  named: { command: string; where: string } | undefined;
  /** Sorted, without repeats. `native` is for the platform to resolve. */
  archs: readonly { name: string; where: string }[];
  /** The target's compile flags for this language. */
  flags: readonly string[];
  env: Readonly<Record<string, string | undefined>>;
  exact: boolean;
  /** A folder in the build tree, for files that the compiler needs and the SDK lacks. None if nothing will be built. */
  supportDir: string | undefined;
}

/** A compiler's command, and how to open it into jobs. */
export interface Invocation {
  argv: string[];
  recipe: unknown;
  plan(reader: Reader): Promise<Plan>;
}

export interface Toolchain {
  /** Names the SDK and where it is, for `offload doctor`. */
  sdk?: string | undefined;
  archs: readonly string[];
  /** What C and C++ sources need to call the platform's runtime. */
  hostFlags: readonly string[];
  /** What a link needs for the runtime. */
  libraries: readonly string[];
  /** A toolchain for device code compiles `c` and `cxx` too. `id` is the same for this source and target everywhere. */
  compile(step: {
    source: string;
    output: string;
    language: string;
    id: string;
    flags: readonly string[];
    rdc: boolean;
    arch?: string | undefined;
  }): Invocation;
  link(step: {
    inputs: readonly string[];
    output: string;
    flags: readonly string[];
    compileFlags: readonly string[];
    cxx: boolean;
    rdc: boolean;
  }): Invocation;
  /** The path of one of its tools, such as `llvm-link`. */
  tool(name: string): Promise<string>;
}

export interface Kind {
  /** For a kind that each platform makes in its own way: the one that this is for. */
  platform?: string;
  /** The config keys that it takes besides the usual ones. It checks their values itself. */
  keys?: readonly string[];
  /** Its targets may have no sources. */
  sourcesOptional?: boolean;
  plan(target: Target): Product | Promise<Product>;
}

/** What a target makes. */
export interface Product {
  commands: Command[];
  /** The files that the user asked for. */
  outputs: string[];
  /** What its dependents link. Without this, they compile only once its outputs are ready. */
  library?: Library;
}

export interface Library {
  path: string;
  /** A shared library has taken in the static ones below it, and its device code is linked. */
  shared: boolean;
}

export interface Source {
  path: string;
  language: string;
}

/** A target as its kind sees it. All paths are relative to the project's root, unless the user gave one outside it. */
export interface Target {
  name: string;
  /** As the user wrote it. */
  config: TargetBase & Readonly<Record<string, unknown>>;
  root: string;
  env: Readonly<Record<string, string | undefined>>;
  /** The profile's folder, such as `build/release`. */
  outDir: string;
  sources: readonly Source[];
  /** The platform of its device code, if it has any, and the archs that it is built for. */
  platform: string | undefined;
  archs: readonly string[];
  /** Its own deps, with what they make. */
  deps: readonly { name: string; kind: string; outputs: readonly string[] }[];
  /** The path of its output: the config's `output`, or else this name. */
  outputPath(defaultName: string): string;
  /** A command for each source, making an object. */
  compile(options?: CompileOptions): Promise<Command[]>;
  /** Links objects with its libraries, its link flags and the runtimes that it needs. */
  link(objects: readonly Command[], output: string, options?: LinkOptions): Promise<Command>;
  /** The path of a tool that belongs to its compiler. */
  tool(name: string): Promise<string>;
  /** The files that some paths and globs name, those that its deps generate included. `key` is for errors. */
  files(patterns: readonly string[], key: string): Promise<string[]>;
  /** Stops the build with a message about one of its keys. */
  fail(key: string, message: string, fix?: string): never;
}

export interface CompileOptions {
  /** They come before the user's flags. */
  flags?: readonly string[];
  /** Overrides the target's `rdc`. */
  rdc?: boolean;
  /** Compiles for this one arch. */
  arch?: string;
  /** The objects' extension, in place of `.o`. */
  extension?: string;
  /** For a target of one source: where its result goes. */
  output?: string;
}

export interface LinkOptions {
  /** They come before the user's link flags. */
  flags?: readonly string[];
  /** Links the device code alone, without any host library. */
  deviceOnly?: boolean;
}
