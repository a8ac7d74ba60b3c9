import { attributesOf, type Global, headerOf, isKernel } from './ir.ts';
import type { References } from './references.ts';

const LINKAGE = /^(?:private|internal|(?:linkonce|weak)(?:_odr)?|available_externally|hidden|protected|dso_local)$/;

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
  { module }: References,
): Global[] {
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
    .map((callee, index) => ghostOf(callee, `@offload.ghost.${index}`, attributesOf(module, callee)));
}

function ghostOf(callee: Global, name: string, attributes: string): Global {
  const header = headerOf(callee);
  const parameters = header.slice(header.indexOf(callee.name) + callee.name.length, header.lastIndexOf(')') + 1);
  const result = callee.traits.filter((word) => !LINKAGE.test(word)).join(' ');
  const target = attributes.match(/"target-(?:cpu|features)"="[^"]*"/g)?.join(' ') ?? '';
  const text = [
    `define available_externally void ${name}${parameters.replaceAll(' returned ', ' ')} convergent noinline norecurse nounwind optnone ${target} {`,
    `  call ${result} ${callee.name}${parameters} noinline`,
    '  ret void',
    '}',
  ].join('\n');
  return { name, kind: 'function', isDefined: true, traits: [], text };
}
