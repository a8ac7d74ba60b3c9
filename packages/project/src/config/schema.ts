import { Problem } from '@offload/core';
import { type Plugin, suggest } from '@offload/plugin';
import * as v from 'valibot';
import type { Config } from './config.ts';
import { checkFlag } from './flag-check.ts';
import { keyPath } from './key-path.ts';
import { checkLimit } from './limits.ts';
import { PROFILE_NAME } from './profiles.ts';

type Schema = v.GenericSchema;

/** An issue's message is the fault on its first line, and the fix on its second. */
const say = (message: string, fix = ''): string => `${message.replaceAll('\n', '\\n')}\n${fix}`;
const shown = (value: unknown): string =>
  typeof value === 'string'
    ? JSON.stringify(value)
    : Array.isArray(value)
      ? 'a list'
      : value instanceof Object
        ? `a${typeof value === 'function' ? ' function' : 'n object'}`
        : String(value);
const expected =
  (what: string, fix?: string) =>
  (issue: { input: unknown }): string =>
    say(`expected ${what}, but got ${shown(issue.input)}`, fix);

/** Decoding puts U+FFFD for bytes that aren't UTF-8, and a compiler would be given that in their place. */
const string = v.pipe(
  v.string(expected('a string')),
  v.regex(/^[^\uFFFD]*$/, say('the text is not UTF-8', 'Save the config as UTF-8.')),
);
const text = v.pipe(string, v.regex(/^[^\0]+$/, say('the text is empty, or holds a NUL character')));
const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

function list(item: Schema, splitsAt = /$^/): Schema {
  return v.array(item, ({ input }) => {
    const items =
      typeof input === 'string'
        ? input
            .trim()
            .split(splitsAt)
            .map((word) => `'${word}'`)
        : undefined;
    return expected('a list', items && `Write it as [${items.join(', ')}].`)({ input });
  });
}

function object(entries: Record<string, Schema>): Schema {
  const keys = Object.keys(entries);
  const strict = v.strictObject(entries, (issue) =>
    issue.expected === 'never'
      ? say(`unknown key ${issue.received}`, suggest(String(issue.input), keys))
      : say(`${issue.expected} is missing`),
  );
  return v.lazy((input) => {
    if (!isObject(input)) return v.never(expected('an object', `It takes the keys ${keys.join(', ')}.`));
    // A misspelt key is better news than the missing one that it causes.
    return Object.keys(input).every((key) => keys.includes(key)) ? strict : v.partial(strict);
  });
}

function record(key: v.GenericSchema<string>, value: Schema, example: string): Schema {
  return v.lazy((input) =>
    isObject(input) ? v.record(key, value) : v.never(expected('an object', `Write it like ${example}.`)),
  );
}

function oneOf(what: string, names: string[]): Schema {
  return v.picklist(names, ({ input }) => say(`unknown ${what} ${shown(input)}`, suggest(String(input), names)));
}

const flagList = v.optional(
  v.pipe(
    list(string, /\s+/) as v.GenericSchema<string[]>,
    v.rawCheck(({ dataset, addIssue }) => {
      if (!dataset.typed) return;
      for (const [key, value] of dataset.value.entries()) {
        const complaint = checkFlag(value, dataset.value[key - 1]);
        const path: [v.ArrayPathItem] = [{ type: 'array', origin: 'value', input: dataset.value, key, value }];
        if (complaint) addIssue({ message: say(complaint.message, complaint.fix), path });
      }
    }),
  ),
);
const macroName = v.pipe(
  v.string(),
  v.regex(/^[A-Za-z_$][\w$]*(?:\([\w\s,.]*\))?$/, ({ input }) =>
    say(`"${input}" is not a macro's name`, 'Write it like { SIZE: 64 }, without -D or =.'),
  ),
);
const macroValue = v.union(
  [
    v.pipe(string, v.regex(/^[^\0\r\n]*$/, say("a macro's value must fit on one line"))),
    v.pipe(v.number(), v.finite()),
    v.boolean(),
  ],
  expected('a string, a number, true or false'),
);
const fileName = v.pipe(
  string,
  v.regex(/^(?!\.\.?$)[^/\0]+$/, ({ input }) =>
    say(`"${input}" is not a file name`, 'Leave out any folder; `outDir` sets that.'),
  ),
);
const archs = v.optional(list(text, /[\s,;]+/));

const variableName = v.pipe(
  v.string(expected('a string')),
  v.regex(/^[A-Za-z_]\w*$/, ({ input }) =>
    say(
      `"${input}" is not a variable's name`,
      "List names alone, such as ['MY_VARIABLE']. Their values come from the environment.",
    ),
  ),
);
const env = v.optional(list(variableName, /[\s,]+/));

const yesOrNo = v.boolean(expected('true or false'));
const library = v.pipe(
  text,
  v.regex(/^[^\s,/<>=!-][^\s,/<>=!]*(?<!\.pc)(?:\s+(?:[<>!]?=|[<>])\s+[^\s,]+)?$/, ({ input }) =>
    say(
      `"${input}" is not a library's name`,
      /^-|\/|\.pc$/.test(input)
        ? 'Flags and paths belong in `flags.link`, and the folder of a .pc file in PKG_CONFIG_PATH.'
        : "Give each its own string, like 'zlib', 'zlib >= 1.2' or 'cuda:cublas'.",
    ),
  ),
);
const version = v.pipe(
  v.string(expected('a string', "Write it like '1.2.3'.")),
  v.regex(/^\d{1,9}(?:\.\d{1,9}){0,3}$/, ({ input }) =>
    say(`"${input}" is not a version`, "Write numbers and dots alone, like '1.2.3'."),
  ),
);
const test = v.lazy((input) =>
  isObject(input)
    ? object({ args: v.optional(list(v.pipe(string, v.excludes('\0', say('the text holds a NUL character'))), /\s+/)) })
    : v.boolean(expected('true, false or { args }')),
);
const notTestable = v.never(say('only an executable can be a test', 'Add a program that depends on this target.'));
const profileName = v.pipe(
  v.string(),
  v.regex(PROFILE_NAME, ({ input }) =>
    say(
      `"${input}" can't be a profile's name`,
      "It names a folder: use ASCII letters, digits, - and _, and not 'include'.",
    ),
  ),
);

const positive = v.pipe(
  v.number(expected('a number')),
  v.finite(expected('a number')),
  v.gtValue(0, expected('a number above 0')),
);
const remote = v.lazy((input) =>
  typeof input === 'string'
    ? text
    : object({
        url: v.optional(text),
        instance: v.optional(v.string(expected('a string'))),
        upload: v.optional(yesOrNo),
        jobs: v.optional(v.pipe(positive, v.integer(expected('a whole number')))),
        platform: v.optional(record(v.string(), v.string(expected('a string')), "{ OSFamily: 'linux' }")),
        timeout: v.optional(positive),
      }),
);

function settings(languages: string[]): Record<string, Schema> {
  return {
    includes: v.optional(list(text)),
    libraries: v.optional(list(library, /\s*,\s*/)),
    precompile: v.optional(list(text)),
    splitKernels: v.optional(v.boolean(expected('true or false'))),
    defines: v.optional(record(macroName, v.optional(macroValue), '{ SIZE: 64, FAST: true }')),
    flags: v.optional(object(Object.fromEntries(['compile', ...languages, 'link'].map((name) => [name, flagList])))),
  };
}

function configSchema(plugins: readonly Plugin[]): Schema {
  const languages = [
    ...new Set(
      plugins.flatMap((plugin) => plugin.toolchains?.flatMap((platform) => Object.keys(platform.languages)) ?? []),
    ),
  ];
  const kinds = plugins.flatMap((plugin) => Object.entries(plugin.kinds ?? {}));
  const common = settings(languages);
  const group = object({
    files: v.lazy((input) => (typeof input === 'string' ? text : list(text))),
    language: v.optional(oneOf('language', languages)),
    ...common,
  });
  const usual = {
    kind: oneOf('kind', [...new Set(kinds.map(([name]) => name))]),
    sources: v.optional(list(v.lazy((input) => (isObject(input) ? group : text)))),
    deps: v.optional(list(text, /[\s,]+/)),
    public: v.optional(object(common)),
    archs,
    env,
    rdc: v.optional(yesOrNo),
    install: v.optional(yesOrNo),
    version: v.optional(version),
    output: v.optional(fileName),
    ...common,
  };
  const target = v.lazy((input) => {
    const own = kinds.flatMap(([name, kind]) => (isObject(input) && input.kind === name ? (kind.keys ?? []) : []));
    const testable = isObject(input) && input.kind === 'executable' ? test : notTestable;
    // A plugin's kind may have had a key of its own before we took that name.
    return object({
      ...usual,
      test: v.optional(testable),
      ...Object.fromEntries(own.map((key) => [key, v.optional(v.unknown())])),
    });
  });
  return object({
    archs,
    env,
    targets: record(fileName, target, "{ app: { kind: 'executable', sources: ['src/*.hip'] } }"),
    profiles: v.optional(
      record(profileName, object({ extends: v.optional(text), ...common }), "{ asan: { extends: 'debug' } }"),
    ),
    compilers: v.optional(object(Object.fromEntries(languages.map((name) => [name, v.optional(text)])))),
    plugins: v.optional(v.unknown()),
    outDir: v.optional(text),
    remote: v.optional(remote),
    ...common,
  });
}

const callable = v.function(expected('a function'));
const pluginsSchema = v.looseObject(
  {
    plugins: v.optional(
      list(
        v.lazy((input) =>
          typeof input === 'function'
            ? v.never(say('expected a plugin, but got a function', 'Call it: plugins: [myPlugin()].'))
            : v.looseObject(
                {
                  name: text,
                  kinds: v.optional(
                    record(
                      v.string(),
                      v.looseObject({ plan: callable }, say('a kind needs a `plan` function')),
                      '{ name: { plan } }',
                    ),
                  ),
                  drivers: v.optional(
                    list(
                      v.looseObject(
                        {
                          name: text,
                          recipe: v.optional(callable),
                          plan: v.optional(callable),
                          open: v.optional(callable),
                        },
                        say('a driver is an object with a `name`'),
                      ),
                    ),
                  ),
                  toolchains: v.optional(
                    list(
                      v.looseObject(
                        { languages: v.looseObject({}), find: callable },
                        say('a toolchain needs `languages` and `find`'),
                      ),
                    ),
                  ),
                },
                say('a plugin is an object with a `name`'),
              ),
        ),
      ),
    ),
  },
  expected('the default export to be a config', 'Write: export default defineConfig({ targets: { ... } }).'),
);

function check(schema: Schema, value: unknown, file: string): void {
  const issue = v.safeParse(schema, value, { abortEarly: true }).issues?.[0];
  if (!issue) return;
  const [message = '', ...fix] = issue.message.split('\n');
  const path = keyPath(issue.path?.map((item) => item.key) ?? []);
  throw new Problem(message, { where: path ? `${file}: ${path}` : file, fix: fix.join(' ') || undefined });
}

/** A config's plugins, and then the built-in ones. */
export function pluginsOf(value: unknown, file: string, builtIn: readonly Plugin[]): Plugin[] {
  check(pluginsSchema, value, file);
  return [...((value as Config).plugins ?? []), ...builtIn];
}

/** Gives the config with all plugins, the user's first, or throws for its first fault. */
export function validateConfig(
  value: unknown,
  file: string,
  builtIn: readonly Plugin[],
): { config: Config; plugins: Plugin[] } {
  const plugins = pluginsOf(value, file, builtIn);
  const config = value as Config;
  if (isObject(config.targets)) checkLimit('targets', Object.keys(config.targets).length, `${file}: targets`);
  check(configSchema(plugins), value, file);
  return { config, plugins };
}
