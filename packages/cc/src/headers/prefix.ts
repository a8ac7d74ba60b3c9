import { dirname } from 'node:path';
import type { Reader } from '@offload/plugin';
import { type IncludePath, isWithin, lookUp } from '../trace/include-path.ts';
import { isKnownHeader } from './known.ts';

/** The SDK and standard headers that a source includes before any other token or macro. */
export interface Prefix {
  headers: string[];
  /** The include guards of the project's headers on the way. The prefix is right only if none is already defined. */
  guards: string[];
}

const BLANK = /(?:\s+|\/\/[^\n\\]*(?:\\\r?\n?[^\n\\]*)*|\/\*[\s\S]*?\*\/)/y;
const END_OF_LINE = String.raw`(?=[ \t]*(?:\r?\n|$|//|/\*[^\n]*?\*/[ \t]*(?:\r?\n|$)))`;
const directive = (pattern: string): RegExp => new RegExp(String.raw`#[ \t]*${pattern}${END_OF_LINE}`, 'y');
const INCLUDE = directive(String.raw`include[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>)`);
const ONCE = directive(String.raw`pragma[ \t]+once`);
const IF_NOT_DEFINED = directive(String.raw`(?:ifndef[ \t]+(\w+)|if[ \t]*![ \t]*defined[ \t]*\([ \t]*(\w+)[ \t]*\))`);
const DEFINE = directive(String.raw`define[ \t]+(\w+)(?:[ \t]+1)?`);
const END_IF = directive('endif');
/** `#ifndef NDEBUG` has the shape of a guard too, but the SDK's headers would notice it. */
const GUARD_NAME = /(?:_H|_HH|_HPP|_HXX|_CUH|_INCLUDED|_GUARD)_*$|^_*(?:INCLUDED?|GUARD)_/i;

/** `builtIn` has the folders of the toolchain and the SDK. */
export function findPrefix(source: string, search: IncludePath, builtIn: readonly string[], reader: Reader): Prefix {
  const headers = new Set<string>();
  const guards: string[] = [];
  const passed = new Map<string, boolean>();

  /** True if the whole file is part of the prefix. */
  function pass(path: string): boolean {
    if (passed.has(path)) return passed.get(path) === true;
    passed.set(path, false);
    const cursor = new Cursor(reader.text(path) ?? '!');
    let openGuards = 0;
    while (!cursor.atEnd()) {
      const included = cursor.take(INCLUDE);
      if (included) {
        if (!include(included[1] ?? included[2] ?? '', included[1] === undefined ? undefined : dirname(path)))
          return false;
      } else if (openGuards > 0 && cursor.take(END_IF)) openGuards--;
      else if (!cursor.take(ONCE)) {
        const guard = cursor.take(IF_NOT_DEFINED)?.slice(1).find(Boolean);
        if (!guard || !GUARD_NAME.test(guard) || guards.includes(guard) || cursor.take(DEFINE)?.[1] !== guard)
          return false;
        guards.push(guard);
        openGuards++;
      }
    }
    passed.set(path, true);
    return true;
  }

  function include(name: string, from: string | undefined): boolean {
    const path = lookUp(name, [...(from === undefined ? [] : [from, ...search.quoted]), ...search.angled], reader);
    if (path === undefined) return false;
    if (!isWithin(path, builtIn)) return pass(path);
    if (isKnownHeader(name)) headers.add(name);
    return isKnownHeader(name);
  }

  pass(source);
  return { headers: [...headers], guards };
}

class Cursor {
  readonly #text: string;
  #position = 0;

  constructor(text: string) {
    this.#text = text;
  }

  atEnd(): boolean {
    while (this.#match(BLANK));
    return this.#position >= this.#text.length;
  }

  take(pattern: RegExp): RegExpExecArray | undefined {
    return this.atEnd() ? undefined : this.#match(pattern);
  }

  #match(pattern: RegExp): RegExpExecArray | undefined {
    pattern.lastIndex = this.#position;
    const match = pattern.exec(this.#text) ?? undefined;
    if (match) this.#position = pattern.lastIndex;
    return match;
  }
}
