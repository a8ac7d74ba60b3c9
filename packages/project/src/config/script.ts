/** Marks the paths of static imports, which tells them from any text that the config holds. */
export const IMPORT_MARK = 'offload-import:';

/** The names through which a bundled config reaches its surroundings. */
export const GIVEN = { process: '__offloadProcess', meta: '__offloadMeta' };

/** Node never frees a module. So only a config's imports become one, and the rest runs as a function in its scope. */
export interface ConfigScript {
  /** A module that imports what the config does, and exports a way to evaluate `body` beside those imports. */
  head: string;
  /** An async function of `process`, which gives the default export. */
  body: string;
}

const IMPORT = new RegExp(`^(?:import|export) (?:[^;\`]*? from )?"${IMPORT_MARK}.*;$`, 'gm');
/** The forms in which esbuild ends the bundle of an ES module and of a CommonJS one. */
const EXPORTS = /^export (?:\{(?<names>[^}`]*)\}|default (?<call>[^\s`]+));\n?(?![\s\S])/m;

/** Takes apart the ES module that esbuild made. */
export function scriptOf(bundle: string, file: string): ConfigScript {
  const imports = (bundle.match(IMPORT) ?? []).map((line) => line.replace(IMPORT_MARK, ''));
  const { names = '', call } = EXPORTS.exec(bundle)?.groups ?? {};
  const result = call ?? /(\S+) as default(?![^\s,])/.exec(names)?.[1];
  const code = bundle.replace(IMPORT, '').replace(EXPORTS, '');
  return {
    head: [
      ...imports,
      `const ${GIVEN.meta} = import.meta;`,
      'export default (__offloadBody) => eval(__offloadBody);',
    ].join('\n'),
    body: `async (${GIVEN.process}) => {${code}\nreturn ${result};\n}\n//# sourceURL=${encodeURI(file)}.bundle`,
  };
}
