import { callersIn, ghostsFor } from './ghosts.ts';
import { groupKernels, hasIdentity, isExported } from './groups.ts';
import { checkModule, USED } from './hazards.ts';
import { type Global, isKernel, parseModule, plainName, Refusal } from './ir.ts';
import { Printer } from './print.ts';
import { References } from './references.ts';

/** A module that compiles on its own. */
export interface KernelPart {
  /** The same from one edit to the next, and fit for a file's name. */
  name: string;
  /** As the source calls them. */
  kernels: string[];
  ir: string;
}

/** Cuts unoptimised IR into groups of kernels, each with all that it calls, and one part for the variables. Or says why not. */
export function splitModule(ir: string): KernelPart[] | string {
  try {
    return partsOf(new References(parseModule(ir)));
  } catch (error) {
    if (error instanceof Refusal) return error.message;
    throw error;
  }
}

function partsOf(references: References): KernelPart[] {
  const globals = [...references.module.globals.values()];
  const kernels = globals.filter((global) => isKernel(global) && global.isDefined);
  const used = globals.flatMap((global) => (global.name === USED ? references.named(global) : []));
  const kept = byName([
    ...new Set([...used, ...globals.filter((global) => global.name !== USED && isExported(global))]),
  ]);
  const live = references.reach([...kernels, ...kept]);
  checkModule(references, live);
  const usedFunction = used.find(({ kind }) => kind === 'function');
  if (usedFunction) throw new Refusal(`${plainName(usedFunction)} is marked as used`);

  const variables = references.reach(kept);
  const groups = [...groupKernels(kernels, variables, references)].map(([name, members]) => ({
    name,
    members,
    reached: references.reach(members, isExported),
  }));
  if (groups.length < 2)
    throw new Refusal(kernels.length < 2 ? 'it has fewer than two kernels' : 'its kernels make only one group');

  const holders = [variables, ...groups.map(({ reached }) => reached)];
  const copy = (global: Global): Global =>
    needsOneAddress(global) && holders.filter((held) => held.has(global)).length > 1 ? merged(global) : global;
  const callers = callersIn(live, references);
  const printer = new Printer(references);
  const parts = groups.map(({ name, members, reached }): KernelPart => {
    const ghosts = ghostsFor(reached, callers, references);
    const own = [...reached].map((global) => (isExported(global) ? declared(global) : copy(global)));
    return {
      name,
      kernels: [...new Set(members.map(plainName))],
      ir: printer.print([...own, ...ghosts, ...keep(ghosts)]),
    };
  });
  // Those that no kernel calls too, since the job may be set to report them.
  const undefinedFunctions = globals.filter(
    ({ kind, isDefined, name }) => kind === 'function' && !isDefined && !name.startsWith('@llvm.'),
  );
  const rest = printer.print([...[...variables].map(copy), ...byName(undefinedFunctions), ...keep(kept)]);
  return [{ name: 'variables', kernels: [], ir: rest }, ...parts];
}

function byName(globals: readonly Global[]): Global[] {
  return globals.toSorted((a, b) => (a.name < b.name ? -1 : 1));
}

function needsOneAddress(global: Global): boolean {
  const { traits } = global;
  return traits.includes('internal') && traits.includes('constant') && hasIdentity(global);
}

/** Each part sees the constant's value, and the linker keeps one of the copies. */
function merged(constant: Global): Global {
  return { ...constant, text: constant.text.replace(' = internal ', ' = linkonce_odr hidden ') };
}

function declared(variable: Global): Global {
  const { name, traits, text } = variable;
  const start = `${name} = ${traits.join(' ')} `;
  const align = /, align \d+(?=[^"]*$)/.exec(text)?.[0] ?? '';
  const type = leadingType(text.slice(start.length));
  return { ...variable, isDefined: false, text: `${name} = external ${traits.join(' ')} ${type}${align}` };
}

/** A type ends at the first space outside brackets and quotes, unless an address space follows. */
function leadingType(text: string): string {
  let depth = 0;
  for (const { 0: token, index } of text.matchAll(/"[^"]*"| addrspace|[[{<>}\] ]/g)) {
    if (token === ' ' && depth === 0) return text.slice(0, index);
    if ('[{<'.includes(token)) depth++;
    if (']}>'.includes(token)) depth--;
  }
  throw new Refusal('its IR has a variable without a value');
}

/** The list that keeps the optimiser from dropping what nothing in a part uses. */
function keep(globals: readonly Global[]): Global[] {
  const pointers = globals.map(({ name, kind, traits }) => {
    const space = kind === 'variable' && traits.find((trait) => trait.startsWith('addrspace('));
    return space ? `ptr addrspacecast (ptr ${space} ${name} to ptr)` : `ptr ${name}`;
  });
  const text = `${USED} = appending addrspace(1) global [${pointers.length} x ptr] [${pointers.join(', ')}], section "llvm.metadata"`;
  return pointers.length > 0 ? [{ name: USED, kind: 'variable', isDefined: true, traits: [], text }] : [];
}
