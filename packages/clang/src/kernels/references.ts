import { type Global, type Module, Refusal, tokenize } from './ir.ts';

/** What refers to what in a module. Each text is read once, and only if something reaches it. */
export class References {
  readonly module: Module;
  readonly #tokens = new Map<Global, string[]>();
  readonly #named = new Map<Global, Global[]>();

  constructor(module: Module) {
    this.module = module;
  }

  tokens(global: Global): string[] {
    const tokens = this.#tokens.get(global) ?? tokenize(global.text);
    this.#tokens.set(global, tokens);
    return tokens;
  }

  /** The globals that one names, in order. It is among them itself only if its body or its value names it. */
  named(global: Global): Global[] {
    let named = this.#named.get(global);
    if (!named) {
      const names = this.tokens(global).filter((token, index) => index % 2 === 1 && token[0] === '@');
      named = [...new Set(names.slice(1))].map((name) => this.get(name));
      this.#named.set(global, named);
    }
    return named;
  }

  get(name: string): Global {
    const global = this.module.globals.get(name);
    if (!global) throw new Refusal(`its IR doesn't declare ${name}`);
    return global;
  }

  /** The roots and all that they lead to, depth first. It doesn't look into a global that `isOpaque`. */
  reach(roots: readonly Global[], isOpaque: (global: Global) => boolean = () => false): Set<Global> {
    const reached = new Set<Global>();
    const visit = (global: Global): void => {
      if (reached.has(global)) return;
      reached.add(global);
      if (!isOpaque(global)) this.named(global).forEach(visit);
    };
    roots.forEach(visit);
    return reached;
  }
}
