/** What a file declares that the SDK's templates could find. It is read off the text, without expanding macros. */
export interface Declarations {
  /** The first namespace of the SDK or the standard library that it adds to. */
  reopens: string | undefined;
  /** The functions of the global namespace, each with the names of its parameters' types. */
  functions: { name: string; types: string[] }[];
  classes: string[];
}

const NOT_CODE =
  /\/\/(?:\\\r?\n|.)*|\/\*[\s\S]*?\*\/|R"(\w*)\([\s\S]*?\)\1"|"[^"\\\n]*(?:\\.[^"\\\n]*)*"|(?<!\w)'(?:\\.|[^'\\\n])*'|^[ \t]*#[ \t]*(?:define[ \t]+\w+(?:\([^)]*\))?|.*)|\\$/gm;
const SDK = '(std|__gnu_cxx|thrust|cub|hipcub|rocprim|cuda|nvcuda|cooperative_groups|hip_impl)';
const REOPENS = new RegExp(
  String.raw`\bnamespace\s+${SDK}\b[\w\s:]*\{|>\s*(?:struct|class)\s+(?:::)?${SDK}::|\b(THRUST|CUB)_NAMESPACE_BEGIN\b`,
);
const FUNCTION = /\b(?<=[\w>*&] ?)(operator\b[^(]*|\w+) ?\(([^()]*(?:\([^()]*\)[^()]*)*)\)/g;
const NO_FUNCTION =
  /^(?:_\w+|static_assert|decltype|sizeof|align\w+|noexcept|requires|if|for|while|switch|return|void|bool|int)$/;
const QUALIFIERS = /\b(?:const|volatile|struct|class|enum|typename|__restrict\w*)\b|=.*/gs;
/** A call with only these has no namespace to look in. */
const BUILT_IN =
  /^(?:void|bool|char|short|int|long|float|double|signed|unsigned|(?:std::)?(?:s?size|ptrdiff|u?int(?:\d+|ptr))_t)$/;

export function declarationsIn(text: string): Declarations {
  const code = text.replace(NOT_CODE, ' ').replace(/\s+/g, ' ');
  const functions = globalScope(code)
    .split(';')
    .filter((declaration) => !/\b__global__\b/.test(declaration))
    .flatMap((declaration) => [...declaration.matchAll(FUNCTION)])
    .map(([, name = '', parameters = '']) => ({ name: name.trim(), types: typesIn(parameters) }));
  return {
    reopens: REOPENS.exec(code)?.slice(1).find(Boolean)?.toLowerCase(),
    functions: functions.filter(({ name, types }) => types.length > 0 && !NO_FUNCTION.test(name)),
    classes: [...code.matchAll(/\b(?:struct|class|union|enum)\s+(\w+)\s*(?:final\s*)?[{:]/g)].map(
      ([, name = '']) => name,
    ),
  };
}

/** The text outside all braces but those of `extern "C"`. Each pair becomes a semicolon. */
function globalScope(code: string): string {
  let scope = '';
  let depth = 0;
  for (const piece of code.replace(/\bextern\s*\{/g, ';').split(/([{}])/)) {
    if (piece === '{') depth++;
    else if (piece === '}') depth = Math.max(depth - 1, 0);
    else if (depth === 0) scope += `${piece};`;
  }
  // Two branches of an `#if` may each open the same body.
  return depth === 0 ? scope : code.replace(/[{}]/g, ';');
}

function typesIn(parameters: string): string[] {
  return parameters.split(',').flatMap((parameter) => {
    const type = /^\s*(?:::)?([A-Za-z_][\w:]*)/.exec(parameter.replace(QUALIFIERS, ''))?.[1];
    return type === undefined || BUILT_IN.test(type) ? [] : type;
  });
}
