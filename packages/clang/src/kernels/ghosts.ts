import { attributesOf, type Global, headerOf, isKernel } from './ir.ts';
import type { References } from './references.ts';

const LINKAGE = /^(?:private|internal|(?:linkonce|weak)(?:_odr)?|available_externally|hidden|protected|dso_local)$/;
/** A number, or a global's address. A caller in the part passes it too, so the part has that global. */
const LITERAL = /^\w+ (?:[a-z]+ )*(?:-?\d[\w.+-]*|true|false|null)$|^ptr [^%]*@[^%]*$/;

/** For each function, those that call it. */
export function callersIn(live: ReadonlySet<Global>, references: References): Map<Global, Global[]> {
  const callers = new Map([...live].map((global): [Global, Global[]] => [global, []]));
  for (const caller of live) for (const callee of references.named(caller)) callers.get(callee)?.push(caller);
  return callers;
}

/**
 * LLVM inlines a function of any size into its only caller, and specialises it for its arguments. So a function that is
 * also called outside a part gets a ghost: a caller that is never optimised, and is dropped before code generation.
 */
export function ghostsFor(
  part: ReadonlySet<Global>,
  callers: ReadonlyMap<Global, Global[]>,
  references: References,
): Global[] {
  const { module } = references;
  const isAlwaysInlined = (global: Global): boolean => /\balwaysinline\b/.test(attributesOf(module, global));
  const known = new Map<Global, boolean>();
  const isCalledOutside = (global: Global): boolean => {
    const answer =
      known.get(global) ??
      (callers.get(global) ?? []).some(
        (caller) => !part.has(caller) || (isAlwaysInlined(caller) && isCalledOutside(caller)),
      );
    known.set(global, answer);
    return answer;
  };
  return [...part]
    .filter((global) => global.kind === 'function' && global.isDefined && !isKernel(global))
    .filter((global) => !isAlwaysInlined(global) && isCalledOutside(global))
    .map((callee, index) => ghostOf(callee, `@offload.ghost.${index}`, callers.get(callee) ?? [], references));
}

function ghostOf(callee: Global, name: string, callers: readonly Global[], references: References): Global {
  const header = headerOf(callee);
  const parameters = listAt(header, header.indexOf(callee.name) + callee.name.length);
  const literals = sharedLiterals(callee, callers);
  const args = parameters.map((parameter, index) => literals[index] ?? parameter);
  const result = callee.traits.filter((word) => !LINKAGE.test(word)).join(' ');
  const target =
    attributesOf(references.module, callee)
      .match(/"target-(?:cpu|features)"="[^"]*"/g)
      ?.join(' ') ?? '';
  const text = [
    `define available_externally void ${name}(${parameters.join(', ').replaceAll(' returned ', ' ')}) convergent noinline norecurse nounwind optnone ${target} {`,
    `  call ${result} ${callee.name}(${args.join(', ')}) noinline`,
    '  ret void',
    '}',
  ].join('\n');
  return { name, kind: 'function', isDefined: true, traits: [], text };
}

/** For each parameter, the literal that every call passes, if there is one. LLVM compiles the function for that. */
function sharedLiterals({ name }: Global, callers: readonly Global[]): (string | undefined)[] {
  let shared: (string | undefined)[] | undefined;
  for (const { text } of callers) {
    for (let at = text.indexOf(`${name}(`); at >= 0; at = text.indexOf(`${name}(`, at + 1)) {
      const args = listAt(text, at + name.length);
      shared = (shared ?? args).map((arg, index) =>
        arg && arg === args[index] && LITERAL.test(arg) ? arg : undefined,
      );
      if (!shared.some(Boolean)) return [];
    }
  }
  return shared ?? [];
}

/** The items of the list whose parenthesis opens at `start`. */
function listAt(text: string, start: number): string[] {
  const items: string[] = [];
  for (let at = start, from = start + 1, depth = 0; at < text.length; at++) {
    const char = text.charAt(at);
    if (char === '"') at = Math.max(at, text.indexOf('"', at + 1));
    else if ('([{<'.includes(char)) depth++;
    else if (')]}>'.includes(char)) depth--;
    if (depth === 0 || (depth === 1 && char === ',')) {
      items.push(text.slice(from, at).trim());
      from = at + 1;
    }
    if (depth === 0) break;
  }
  return items.filter(Boolean);
}
