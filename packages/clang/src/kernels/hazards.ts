import { attributesOf, type Global, headerOf, isKernel, plainName, Refusal } from './ir.ts';
import type { References } from './references.ts';

// A wrong split is silent on a GPU. So these are lists of what is known to be right, and all else is refused.

const LISTS = /^!(?:llvm\.(?:dbg\.cu|module\.flags|ident|errno\.tbaa)|opencl\.ocl\.version)$/;
const VARIABLE_TRAITS =
  /^(?:private|internal|external|linkonce_odr|weak_odr|hidden|protected|dso_local|(?:local_)?unnamed_addr|addrspace\([134]\)|externally_initialized|global|constant)$/;
const AFTER_VALUE = /^(?:, comdat)?(?:, align \d+)?(?:, !dbg !\d+)*$/;
const AFTER_PARAMETERS = /\)(?: (?:local_)?unnamed_addr)?(?: #\d+)?(?: comdat)?(?: align \d+)?(?: ![\w.]+ !\d+)* \{$/;
const CALL = /^ {2}(?:%\S+ = )?(?:\w+ )?(?:call|invoke|callbr) .*/gm;
const DIRECT = /^[^@]*@(?:"[^"]*"|[-\w.$]+)\(/;
const ASSEMBLY = /^[^@"]* asm [a-z ]*"([^"]*)"/;
/** A directive, a label or a relocation, through which one function's assembly can reach another's. */
const BEYOND_INSTRUCTIONS = /(?:^|\\0[A9]|\s)\.[a-z]|(?:^|\\0A)(?:\s|\\09)*[a-z_][\w.$]*\s*[:=]|@/i;

export const USED = '@llvm.compiler.used';

/** Refuses a module unless it is safe to cut. `live` is all that its kernels and its variables reach. */
export function checkModule(references: References, live: ReadonlySet<Global>): void {
  const { lists, globals } = references.module;
  if (lists.has('!llvm.printf.fmts') || globals.has('@printf'))
    throw new Refusal('it uses buffered printf, whose formats must be in one table');
  if ((lists.get('!llvm.dbg.cu')?.length ?? 0) > 1) throw new Refusal('it has debug information of several units');
  for (const name of lists.keys()) if (!LISTS.test(name)) throw new Refusal(`its IR has ${name}`);

  for (const global of globals.values()) {
    if (global.kind === 'variable') checkVariable(global);
  }
  for (const global of live) {
    checkAddresses(global, references);
    // Clang drops such a message if the call has no position, and a part's calls have none.
    if (global.kind === 'function' && attributesOf(references.module, global).includes('"dontcall-'))
      throw new Refusal(`${plainName(global)} is marked to give a message where it is called`);
    if (global.kind === 'function' && global.isDefined) checkFunction(global);
  }
  checkForRecursion(live, references);
}

function checkVariable(variable: Global): void {
  const { name, traits, text } = variable;
  if (name === USED) return;
  if (/^@llvm\.global_[cd]tors$/.test(name)) throw new Refusal('it has device constructors or destructors');
  if (traits.includes('alias')) throw new Refusal(`${plainName(variable)} is an alias`);
  const trait = traits.find((word) => !VARIABLE_TRAITS.test(word));
  if (trait) throw new Refusal(`the variable ${plainName(variable)} is ${trait}`);
  const tail = /, (?:section|partition|comdat|align|code_model|no_sanitize|sanitize|!).*/.exec(withoutStrings(text));
  if (tail && !AFTER_VALUE.test(tail[0]))
    throw new Refusal(`the variable ${plainName(variable)} has a section or an attribute of its own`);
}

/** A caller through a pointer is given the registers of the hungriest function in its module, and a part lacks some. */
function checkAddresses(user: Global, references: References): void {
  const tokens = references.tokens(user);
  for (let index = 1; index < tokens.length; index += 2) {
    const token = tokens[index] ?? '';
    if (token[0] !== '@') continue;
    const used = references.get(token);
    if (used.kind === 'function' && (tokens[index + 1]?.[0] !== '(' || (isKernel(used) && used !== user)))
      throw new Refusal(`the address of ${plainName(used)} is taken`);
  }
}

function checkFunction(global: Global): void {
  const refuse = (what: string): Refusal => new Refusal(`${plainName(global)} ${what}`);
  const header = headerOf(global);
  if (header.includes('...)')) throw refuse('is variadic');
  if (!AFTER_PARAMETERS.test(header) || header.includes(' comdat('))
    throw refuse('has a section or an attribute of its own');
  for (const [call] of global.text.matchAll(CALL)) {
    const assembly = ASSEMBLY.exec(call)?.[1];
    if (assembly === undefined && !DIRECT.test(call)) throw refuse('calls through a pointer');
    if (assembly && BEYOND_INSTRUCTIONS.test(assembly)) throw refuse('has assembly with a directive or a symbol');
  }
}

/** LLVM counts registers for a recursive call as for one through a pointer. */
function checkForRecursion(live: ReadonlySet<Global>, references: References): void {
  const states = new Map<Global, 'open' | 'done'>();
  const visit = (global: Global): void => {
    if (global.kind !== 'function' || states.get(global) === 'done') return;
    if (states.has(global)) throw new Refusal(`${plainName(global)} is recursive`);
    states.set(global, 'open');
    references.named(global).forEach(visit);
    states.set(global, 'done');
  };
  live.forEach(visit);
}

function withoutStrings(text: string): string {
  return text.replace(/"[^"]*"/g, '""');
}
