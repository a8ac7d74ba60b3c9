import type { Library, Product, Settings, Toolchain } from '@offload/plugin';

export interface Runtime {
  platform: string;
  toolchain: Toolchain;
}

/** A library on its way to a link, with what that link must know about it. */
export interface LinkedLibrary extends Library {
  target: string;
  flags: readonly string[];
  /** What its `libraries` add to a link. */
  external: readonly string[];
  cxx: boolean;
  /** Set when its device code is still to be linked. */
  rdc?: (Runtime & { compileFlags: readonly string[] }) | undefined;
}

/** What reaches a target from its deps, and from theirs. */
export interface Inheritance {
  settings: Settings[];
  /** Files that must be ready before it compiles. */
  generated: string[];
  runtimes: Runtime[];
  /** Each before the ones that it uses, as a linker wants them. */
  libraries: LinkedLibrary[];
}

export function mergeInheritance(parts: readonly Inheritance[]): Inheritance {
  const runtimes = parts.flatMap((part) => part.runtimes);
  return {
    settings: [...new Set(parts.flatMap((part) => part.settings))],
    generated: [...new Set(parts.flatMap((part) => part.generated))],
    runtimes: runtimes.filter(
      ({ platform }, index) => runtimes.findIndex((other) => other.platform === platform) === index,
    ),
    libraries: [...new Set(parts.flatMap((part) => part.libraries).reverse())].reverse(),
  };
}

/** What a target hands on, given what it has itself. */
export function handOn(own: Inheritance, product: Product, linking: Omit<LinkedLibrary, keyof Library>): Inheritance {
  const { library } = product;
  if (product.transparent) return own;
  if (!library) return { ...own, generated: [...own.generated, ...product.outputs], libraries: [] };
  if (!library.shared) return { ...own, libraries: [{ ...library, ...linking }, ...own.libraries] };
  const sealed = { ...library, target: linking.target, flags: [], external: [], cxx: false };
  return { ...own, libraries: [sealed, ...own.libraries.filter((below) => below.shared)] };
}
