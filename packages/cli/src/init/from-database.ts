import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, extname, join, resolve } from 'node:path';
import { Problem } from '@offload/api/internal';
import type { Database, OldCompile } from './database.ts';
import {
  type Draft,
  type DraftSettings,
  type DraftTarget,
  freeName,
  grouped,
  isDeviceLanguage,
  languageByName,
  notesOnLeftOut,
  patternsFor,
} from './draft.ts';
import { needsOf } from './needs.ts';
import { spellPath, type Translated, translate } from './old-compile.ts';
import { type OldLink, oldLinkOf, oldTargetOf } from './old-link.ts';
import type { Tree } from './tree.ts';

type Unit = Translated & { language: string; old: OldCompile };

interface Part {
  name: string;
  kind: DraftTarget['kind'];
  units: Unit[];
  link: OldLink | undefined;
}

const LANGUAGES = ['c', 'cxx', 'hip', 'cuda', 'asm'];
/** What a toolchain links by itself. */
const RUNTIME =
  /^(?:-l|.*\/lib)(?:cudadevrt|cudart(?:_static)?|amdhip64|clang_rt\.[\w-]+|stdc\+\+|gcc(?:_s)?|c)(?:\.(?:a|so[\d.]*))?$|^-L.*\/(?:cuda|rocm)[\d.-]*\//;
const SDK_LIBRARY =
  /^(?:-l|\/.*\/lib)(?:(cu(?:da|blas|fft|sparse|solver|rand|pti|libos|dnn)\w*|nv(?:rtc|jpeg|JitLink)\w*|npp\w+)|((?:roc|hip)(?:blas|fft|sparse|solver|rand|rtc)\w*))(?:\.(?:a|so[\d.]*))?$/;

/** The targets, sources and flags of the build that wrote a compile database. */
export function draftFromDatabase({ path, compiles }: Database, tree: Tree, name: string): Draft {
  const leftOut = new Map<string, string>();
  const units = compiles.flatMap((old): Unit[] => {
    const { language = '', ...unit } = translate(old, tree.root);
    if (/\/cmake_pch\.\w+\.\w+$/.test(old.file)) return [];
    if (!existsSync(old.file)) leftOut.set(unit.path, 'it does not exist; if it is generated, add a `command` target');
    else if (!LANGUAGES.includes(language)) leftOut.set(unit.path, 'offload has no compiler for its language');
    else return [{ ...unit, language, old }];
    return [];
  });
  if (units.length === 0)
    throw new Problem(`${path} has no C, C++, HIP or CUDA source`, { fix: 'Remove it to draft from the sources.' });
  const built = new Set(units.map((unit) => unit.path));
  for (const source of tree.sources)
    if (!built.has(source) && !leftOut.has(source)) leftOut.set(source, `not in ${path}`);

  const parts = partsOf(units, tree, name);
  const lost = [...new Set(units.flatMap((unit) => unit.lost))];
  const oldFolder = `${spellPath(dirname(resolve(tree.root, path)), tree.root)}/`;
  const generated = [...new Set(units.flatMap(({ includes }) => includes))].filter(
    (folder) => `${folder}/`.startsWith(oldFolder) && tree.holdsHeaders(folder),
  );
  const notes = [
    ...generated.map(
      (folder) => `The old build made the headers in ${folder}: keep them, or add a \`command\` target.`,
    ),
    ...notesOnLeftOut(leftOut, tree.sources),
    ...lost.map((file) => `left out the flags in ${file}: it does not exist`),
    ...(parts.some(({ link }) => !link)
      ? [`${path} says nothing of links, so check each target's kind, deps and libraries.`]
      : []),
  ];
  return {
    targets: Object.fromEntries(parts.map((part) => [part.name, targetFor(part, parts, tree)])),
    platforms: [...new Set(units.map(({ language }) => language).filter(isDeviceLanguage))],
    archs: [...new Set(units.flatMap(({ archs }) => archs))],
    compilers: compilersOf(units),
    notes,
  };
}

/** By the folders of the objects, where those tell. Otherwise each `main` is a program, and the rest their library. */
function partsOf(units: readonly Unit[], tree: Tree, project: string): Part[] {
  const ninjaFiles = new Map<string, string[]>();
  const taken: Record<string, true> = {};
  const partFor = (wanted: string, own: Unit[], link?: OldLink): Part => {
    const name = freeName(wanted, taken);
    taken[name] = true;
    const isShared = own.some(
      ({ defines, old }) => defines.includes(`${wanted}_EXPORTS`) || /\.so[\d.]*\.p\//.test(old.output ?? ''),
    );
    return {
      name,
      units: own,
      link,
      kind: link?.kind ?? (own.some(hasMain) ? 'executable' : isShared ? 'shared' : 'static'),
    };
  };
  const hasMain = ({ path }: Unit): boolean => tree.outline(path).hasMain;
  return [...grouped(units, ({ old }) => oldTargetOf(old)?.folder ?? '').values()].flatMap((all) => {
    // A database that is appended to has a source's older commands too.
    const own = [...new Map(all.map((unit) => [unit.path, unit])).values()];
    const { old } = own[0] as Unit;
    const target = oldTargetOf(old);
    if (target) return partFor(target.name, own, oldLinkOf(old, ninjaFiles));
    const [mains, rest] = [own.filter(hasMain), own.filter((unit) => !hasMain(unit))];
    if (mains.length <= 1) return partFor(project, own);
    const programs = mains.map((main) => partFor(basename(main.path, extname(main.path)), [main]));
    return rest.length > 0 ? [partFor('common', rest), ...programs] : programs;
  });
}

function targetFor(part: Part, parts: readonly Part[], tree: Tree): DraftTarget {
  const { name, kind, units, link } = part;
  const common = sharedBy(units);
  const groups = grouped(units, (unit) =>
    JSON.stringify([unit.language === languageByName(unit.path) ? '' : unit.language, beyond(unit, common)]),
  );
  const sources = [...groups.values()].flatMap((own): DraftTarget['sources'] => {
    const [unit] = own as [Unit];
    const files = patternsFor(
      own.map(({ path }) => path),
      tree.sources,
    );
    const [language, settings] = [
      unit.language === languageByName(unit.path) ? undefined : unit.language,
      beyond(unit, common),
    ];
    return language || Object.values(settings).flat().length > 0
      ? [{ files, language, ...asSettings(settings) }]
      : files;
  });

  const outputs = new Map(
    parts.flatMap((other) => (other.link && other !== part ? [[other.link.output, other.name]] : [])),
  );
  const libraries = parts.filter((other) => other.kind !== 'executable' && other !== part);
  // Without a link's command, a program gets every library. Those that come later may use the earlier.
  const guessed = kind === 'executable' ? libraries.filter((other) => !link || !other.link).reverse() : [];
  const needs = needsOf(link ? [] : units.map(({ path, language }) => ({ language, reach: tree.reach(path) })));
  const words = [...new Set(link?.words)].filter((word) => !outputs.has(word) && !RUNTIME.test(word));
  const platforms = units.map(({ language }) => language);
  const runtimes = units.flatMap(({ runtimes }) => runtimes).filter((runtime) => !platforms.includes(runtime));
  const fromSdk = words.flatMap((word) => {
    const [, cuda, hip] = SDK_LIBRARY.exec(word) ?? [];
    return cuda ? `cuda:${cuda}` : hip ? `hip:${hip}` : [];
  });
  const flags = words
    .filter((word) => !SDK_LIBRARY.test(word))
    .map((word) => word.replace(/(?<=^|^-L)\/.*/s, (path) => spellPath(path, tree.root)));
  const settings = asSettings(common);
  const output = link && kind === 'executable' && basename(link.output) !== name ? basename(link.output) : undefined;
  return {
    kind,
    output,
    version: /\.so\.(\d+(?:\.\d+){0,3})$/.exec(link?.output ?? '')?.[1],
    sources,
    deps: [
      ...new Set([
        ...(link?.words.flatMap((word) => outputs.get(word) ?? []) ?? []),
        ...guessed.map((other) => other.name),
      ]),
    ],
    ...(units.some(({ rdc }) => rdc) && { rdc: true }),
    ...settings,
    flags: { ...settings.flags, link: [...flags, ...needs.link] },
    libraries: [...new Set([...fromSdk, ...needs.libraries, ...runtimes])],
  };
}

type Options = Pick<Translated, 'includes' | 'defines' | 'flags'>;

const lacking = <T>(items: readonly T[], others: readonly T[]): T[] =>
  items.filter((item) => !others.some((other) => String(other) === String(item)));

function beyond(unit: Options, common: Options): Options {
  return {
    includes: lacking(unit.includes, common.includes),
    defines: lacking(unit.defines, common.defines),
    flags: lacking(unit.flags, common.flags),
  };
}

function sharedBy(units: readonly Options[]): Options {
  const shared = units.reduce((common, unit) => beyond(common, beyond(common, unit)));
  // The order of folders matters, and a group's come after the target's.
  const differing = shared.includes.findIndex((folder, index) =>
    units.some(({ includes }) => includes[index] !== folder),
  );
  return { ...shared, includes: differing < 0 ? shared.includes : shared.includes.slice(0, differing) };
}

function asSettings({ includes, defines, flags }: Options): DraftSettings {
  const macros = defines.map((define) => /^([^=]*)(?:=(.*))?$/s.exec(define) ?? []);
  // A repeated switch adds nothing, but `-Xclang -load` is half of something.
  const once = flags.filter(
    ([flag, value], index) => value !== undefined || flags.findLastIndex(([other]) => other === flag) === index,
  );
  return {
    includes: [...new Set(includes)],
    defines: Object.fromEntries(macros.map(([, name = '', value]) => [name, value ?? true])),
    flags: { compile: once.flat() },
  };
}

/** The flags were written for these. hipcc is only a way to find a clang, and nvcc one to find the host's compiler. */
function compilersOf(units: readonly Unit[]): Record<string, string> {
  const onPath = (name: string): string | undefined =>
    (process.env.PATH ?? '')
      .split(':')
      .map((folder) => join(folder, name))
      .find((path) => existsSync(path));
  const chosen = units.flatMap(({ language, compiler }) => {
    const name = basename(compiler);
    const found = onPath(name);
    if (language === 'asm' || name.startsWith('hipcc') || (name === 'nvcc' && language !== 'cuda')) return [];
    if (!compiler.includes('/') || !existsSync(compiler)) return found || name === 'nvcc' ? [[language, name]] : [];
    const isUsual =
      compiler === '/usr/local/cuda/bin/nvcc' || (found && realpathSync(found) === realpathSync(compiler));
    return [[language, isUsual ? name : compiler]];
  });
  return Object.fromEntries(chosen);
}
