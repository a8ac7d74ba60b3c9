// Sources that vary how includes are spelt, where headers lie, and links. Each compiles.
import { dirname, join, relative } from 'node:path';
import fc from 'fast-check';
import { INCLUDES, MACROS, PROBES } from './spellings.ts';

const PLACES = ['a', 'b', 'c', 'd', 'e'];
const keyOf = (object) => fc.constantFrom(...Object.keys(object));

const place = fc.record({
  flag: fc.constantFrom('-I', '-I', '-iquote', '-isystem', '-idirafter'),
  form: fc.constantFrom('folder', 'folder', 'missing', 'symlink', 'dots'),
});
const header = fc.record({
  prefix: fc.constantFrom('', '', 'sub/', 'sub/deep/', '../', 'sub/../'),
  quoted: fc.boolean(),
  include: keyOf(INCLUDES),
  probe: keyOf(PROBES),
  use: fc.constantFrom('include', 'include', 'probe', 'probe and include'),
  /** The last header that is always read asks for it, in place of the source. */
  nested: fc.boolean(),
  /** Each copy goes on to the next. */
  next: fc.boolean(),
  places: fc.subarray(['src', ...PLACES], { maxLength: 2 }),
  form: fc.constantFrom('file', 'file', 'symlink', 'hardLink'),
});

export const layout = fc.record({
  places: fc.tuple(...PLACES.map(() => place)),
  headers: fc.array(header, { minLength: 2, maxLength: 5 }),
});

/** Gives a layout's `tree` below `root`, its `source`, and the `flags` to compile that with. */
export function generate({ places, headers }, root, extension) {
  const tree = {};
  const flags = [];
  // Each has a parent of its own, so that `..` leads somewhere else from each.
  const folders = { src: `${root}/src/in`, last: `${root}/last/in` };
  for (const [index, { flag, form }] of places.entries()) {
    const name = PLACES[index];
    flags.push(flag, `${root}/${name}/${form === 'dots' ? 'out/../in' : 'in'}`);
    if (form === 'missing') continue;
    folders[name] = `${root}/${name}${form === 'symlink' ? '-target' : ''}/in`;
    tree[folders[name]] = { folder: true };
    if (form === 'symlink') tree[`${root}/${name}/in`] = { symlink: `../${name}-target/in` };
    if (form === 'dots') tree[`${root}/${name}/out`] = { folder: true };
  }
  flags.push('-idirafter', folders.last);
  tree[folders.last] = { folder: true };

  const source = `${folders.src}/main.${extension}`;
  tree[source] = `${MACROS}int ${root};\n`;
  let includers = [source];
  for (const [index, { prefix, quoted, include, probe, use, nested, next, places, form }] of headers.entries()) {
    const name = `${prefix}h${index}.h`;
    const spelt = quoted ? `"${name}"` : `<${name}>`;
    const ask = (suffix, header) => INCLUDES[include](`include${suffix}`, header);
    const ifFound = (suffix, header, then) => `${PROBES[probe](`__has_include${suffix}`, header)}${then}#endif\n`;
    const text = use === 'include' ? ask('', spelt) : ifFound('', spelt, use === 'probe' ? '' : ask('', spelt));
    for (const path of nested ? includers : [source]) tree[path] += text;

    // Out of a macro, clang's `__has_include_next` searches from the start, so there must be a next one.
    const mustExist = use === 'include' || (next && use !== 'probe');
    const holders = [...places.filter((name) => folders[name]), ...(mustExist ? ['last'] : [])];
    const copies = holders.map((holder) => {
      const path = join(folders[holder], name);
      if (prefix === 'sub/../') tree[`${folders[holder]}/sub`] = { folder: true };
      const real = form === 'file' ? path : `${root}/store/${holder}${index}.h`;
      // After the last folder, there is nowhere to go on to.
      const onward = next && holder !== 'last' ? ifFound('_next', `<${name}>`, ask('_next', `<${name}>`)) : '';
      tree[real] = `extern int ${holder}${index};\n${onward}`;
      if (form !== 'file') tree[path] = { [form]: form === 'symlink' ? relative(dirname(path), real) : real };
      return real;
    });
    if (use === 'include') includers = copies;
  }
  return { tree, source, flags };
}
