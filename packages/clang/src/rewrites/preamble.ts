import { depfileOf, editTemp, type FoundPrefix, formatDepfile, isWithin, parseDepfile } from '@offload/cc';
import { digestOf, type Job, type Result, type Runner, type Shared } from '@offload/plugin';
import { compilesSource, splitCc1 } from '../driver/cc1.ts';
import { loadingCarryOver } from './carry-over.ts';
import { withPlainIncludeStacks } from './include-stacks.ts';
import { type Layer, layersFor, makeLayers, usingPch } from './layers.ts';
import { asPlainlyListed, HERE, USING_HERE } from './own-header.ts';
import { compareWithPlain } from './same-code.ts';

const CHECK = 'offload-preamble-check.h';
/** A message that mentions the preamble is not the one that plain clang gives. */
const MENTIONS_PREAMBLE = new RegExp(`offload-preamble|precompiled|PCH|AST file|${HERE}`);

export function isOffloadCompile(job: Job): boolean {
  return compilesSource(job) && /^(?:hip|cuda)$/.test(splitCc1(job).language);
}

/**
 * Most of a small source's time goes into parsing the SDK's headers, again for each arch. So precompile the headers
 * that it starts with. Same code, but perhaps in another order. Gives a reason if there is nothing to precompile.
 */
export function withPreamble(plain: Job, prefix: FoundPrefix): Job | string {
  const layers = layersFor(plain, prefix);
  if (layers.length === 0) return 'the source starts with no SDK or standard header';
  const check = checkFor(prefix);

  async function compile(runner: Runner): Promise<Result> {
    const plainly = (reason: string): Promise<Result> => {
      runner.note(`the preamble is off: ${reason}`);
      return runner.run(plain);
    };
    const loading = await loadingCarryOver(runner, plain);
    if (typeof loading === 'string') return plainly(loading);
    const loaded = { ...plain, args: plain.args.toSpliced(1, 0, ...loading) };
    const made = await makeLayers(runner, loaded, layers);
    if (typeof made === 'string') return plainly(made);
    const fast = using(made, layers, check, loaded);
    const raw = await runner.run(fast, { cache: false });
    const result = { ...raw, stderr: withPlainIncludeStacks(made.at(-1)?.stderr ?? '', raw.stderr, plain, prefix) };
    // The plain job's messages are the true ones.
    if (!result.ok || MENTIONS_PREAMBLE.test(result.stdout + result.stderr)) return runner.run(plain);
    if (runner.verifying) await compareWithPlain(runner, fast, plain, result);
    if (depfileOf(plain)) await listAsPlain(runner, fast, made);
    return result;
  }
  return { ...plain, effort: 300, strategy: (runner) => runner.memo(plain, ['preamble', layers, check], compile) };
}

/** Text that makes the compile complain where the preamble can't stand for the headers. */
function checkFor({ headers, guards, own }: FoundPrefix): string {
  const anyGuard = guards.map((guard) => `defined(${guard})`).join(' || ');
  const guardCheck = anyGuard && (own || headers.length > 0) ? `#if ${anyGuard}\n#error\n#endif\n` : '';
  const unguarded = headers.find((name) => name === 'cassert' || name === 'assert.h');
  return guardCheck + (unguarded ? assertIsKeptBy(unguarded) : '');
}

/** The source reads this header again, now after all the others, which may have defined `assert` or `NDEBUG`. */
function assertIsKeptBy(header: string): string {
  return `#pragma clang system_header
#define __offload_quote(...) #__VA_ARGS__
#define __offload_text(...) __offload_quote(__VA_ARGS__)
#line 1
constexpr const char *__offload_assert() { return __offload_text(assert(x)); }
#include <${header}>
#line 1
static_assert(__builtin_strcmp(__offload_assert(), __offload_text(assert(x))) == 0, "");
`;
}

function using(made: readonly Shared[], layers: readonly Layer[], check: string, plain: Job): Job {
  const { options, language, input } = splitCc1(plain);
  const wrapper = layers[0]?.wrapper;
  const args = [
    ...options.filter((arg, index) => !wrapper || (arg !== wrapper && options[index + 1] !== wrapper)),
    ...usingPch(made.at(-1)),
    ...(layers.at(-1)?.own ? USING_HERE : []),
    ...(check ? ['-include', { temp: `${digestOf(check).slice(0, 8)}-${CHECK}`, content: check }] : []),
    ...['-x', language, input],
  ];
  return { ...plain, args };
}

/** Takes our own files out of a depfile that the caller will get. */
function listAsPlain(runner: Runner, fast: Job, made: readonly Shared[]): Promise<void> {
  const folders = made.map(({ folder }) => folder);
  const isOurs = (path: string): boolean => path.endsWith(CHECK) || isWithin(path, folders);
  return editTemp(runner, depfileOf(fast) ?? '', (bytes) => {
    const read = asPlainlyListed(parseDepfile(Buffer.from(bytes, 'latin1').toString()), fast);
    return Buffer.from(
      formatDepfile(
        ['x'],
        read.filter((path) => !isOurs(path)),
        false,
      ),
    ).toString('latin1');
  });
}
