import { dirname } from 'node:path';
import { grouped, isDeviceLanguage, languageByName } from './draft.ts';
import { frameworkOf } from './needs.ts';
import { definitionsIn } from './outline.ts';
import type { Reach, Tree } from './tree.ts';

export interface Found {
  path: string;
  language: string;
  hasMain: boolean;
  reach: Reach;
}

/** The sources that can be built together. */
export interface SourceChoice {
  kept: Found[];
  /** The folders that are a program by themselves: they have a `main`, and their own copy of what others define. */
  apart: Set<string>;
  /** The reason, by path. */
  leftOut: Map<string, string>;
}

const DEVICE_CODE = /\b__(?:global|device)__\b|<<</;
const HIP_HEADER = 'hip/hip_runtime.h';

export const folderOf = ({ path }: Found): string => dirname(path);

/** Leaves out what needs another framework, and all but one of the back ends that define the same functions. */
export async function chooseSources(tree: Tree, favourite: () => Promise<string>): Promise<SourceChoice> {
  const all = examine(tree);
  const leftOut = new Map<string, string>();
  const remaining = (): Found[] => all.filter(({ path }) => !leftOut.has(path));
  const folders = grouped(all, folderOf);
  /** A folder that is mostly left out is a back end, and its other files belong to it. */
  const leaveOut = (reasons: Map<Found, string>): void => {
    for (const [source, reason] of reasons) {
      const beside = folders.get(folderOf(source)) ?? [];
      const isBackEnd = beside.filter((other) => reasons.get(other) === reason).length * 2 > beside.length;
      for (const { path } of isBackEnd ? beside : [source]) if (!leftOut.has(path)) leftOut.set(path, reason);
    }
  };

  for (const { path, language } of all) if (language === 'asm') leftOut.set(path, 'it may be for another processor');
  const included = new Set(all.flatMap(({ reach }) => reach.files.slice(1)));
  for (const { path, hasMain } of all)
    if (included.has(path) && !hasMain) leftOut.set(path, 'another source includes it');
  const needs = remaining().map((source) => [source, frameworkOf(source.reach)] as const);
  leaveOut(new Map(needs.flatMap(([source, need]) => (need ? [[source, `it needs ${need}`]] : []))));

  const platforms = new Set(
    remaining()
      .map(({ language }) => language)
      .filter(isDeviceLanguage),
  );
  const definitions = new Map(remaining().map((source) => [source, definitionsIn(tree.outline(source.path))]));
  const hasRivals = rivalsAmong(remaining(), definitions).size > 0;
  const first = platforms.size > 1 && hasRivals ? await favourite() : [...platforms][0];
  const rank = ({ language }: Found): number => (language === first ? 0 : isDeviceLanguage(language) ? 1 : 2);
  const folderRank = (source: Found): number => Math.min(...(folders.get(folderOf(source)) ?? []).map(rank));
  const ranked = remaining().sort(
    (a, b) => folderRank(a) - folderRank(b) || folderOf(a).localeCompare(folderOf(b)) || rank(a) - rank(b),
  );

  const apart = new Set<string>();
  const losers = new Map<Found, string>();
  const isProgram = (source: Found): boolean => folders.get(folderOf(source))?.some(({ hasMain }) => hasMain) === true;
  for (const [loser, winner] of rivalsAmong(ranked, definitions)) {
    const isBeside = folderOf(loser) === folderOf(winner);
    // Two programs may each have their own copy, as samples do. The same program for another platform needs another SDK.
    if (!isBeside && isProgram(loser) && isProgram(winner) && folderRank(loser) === folderRank(winner))
      apart.add(folderOf(loser)).add(folderOf(winner));
    else losers.set(loser, `it defines the same functions as ${isBeside ? winner.path : `${folderOf(winner)}/`}`);
  }
  leaveOut(losers);
  // A `main` goes with the sources beside it, if all of those have lost to another folder's.
  for (const beside of folders.values()) {
    const reasons = beside.filter(({ hasMain }) => !hasMain).map((source) => losers.get(source));
    const [reason] = reasons;
    if (reason && reasons.every(Boolean)) for (const { path } of beside) leftOut.set(path, leftOut.get(path) ?? reason);
  }
  return { kept: remaining(), apart, leftOut };
}

/** Each source that mostly defines what earlier ones do, with one of those. Every program has a `main` of its own. */
function rivalsAmong(sources: readonly Found[], definitions: ReadonlyMap<Found, string[]>): Map<Found, Found> {
  const definers = new Map<string, Found>();
  const rivals = new Map<Found, Found>();
  for (const source of sources.filter(({ hasMain }) => !hasMain)) {
    const own = definitions.get(source) ?? [];
    const earlier = own.flatMap((name) => definers.get(name) ?? []);
    if (earlier[0] && earlier.length * 2 >= own.length) rivals.set(source, earlier[0]);
    else for (const name of own) if (!definers.has(name)) definers.set(name, source);
  }
  return rivals;
}

/** HIP and CUDA programs often keep their kernels in .cpp files, and HIP programs in .cu files too. */
function examine(tree: Tree): Found[] {
  const reached = tree.sources.map((path) => ({ path, reach: tree.reach(path) }));
  const namesHip = (path: string): boolean => tree.outline(path).includes.some(({ name }) => name === HIP_HEADER);
  const isHipProject = reached.some(({ path, reach }) => path.endsWith('.hip') || reach.files.some(namesHip));
  const languageOf = (path: string, { certain, external }: Reach): string => {
    const byName = languageByName(path) ?? 'cxx';
    if (byName !== 'cxx' && byName !== 'cuda') return byName;
    if (external.includes(HIP_HEADER) || (byName === 'cxx' && namesHip(path))) return 'hip';
    const code = [tree.outline(path).code, ...certain.map(({ certainCode }) => certainCode)];
    if (byName === 'cuda' || !code.some((text) => DEVICE_CODE.test(text))) return byName;
    return isHipProject && !code.some((text) => /\bcuda[A-Z_]/.test(text)) ? 'hip' : 'cuda';
  };
  return reached.map(({ path, reach }) => ({
    path,
    reach,
    language: languageOf(path, reach),
    hasMain: tree.outline(path).hasMain,
  }));
}
