export interface Complaint {
  message: string;
  fix: string;
}

const OWNED: [flag: RegExp, fix: string][] = [
  [/^(?:-o|-o[^bp].*|--output(?:=.*)?)$/, "Set the target's `output`, or the config's `outDir`."],
  [/^-(?:c|S|E|fsyntax-only)$/, "Remove it: the target's `kind` decides what is made."],
  [/^-(?:M(?:|M|D|MD|G|P|V|[FTQJ].*)|Wp,-M.*)$/, 'Remove it: headers are tracked for you.'],
  [/^--(?:no-)?(?:offload-arch|cuda-gpu-arch|amdgpu-target)(?:=|$)/, 'List the arch in `archs`.'],
  [
    /^(?:-(?:arch|code|gencode)|--(?:gpu-architecture|gpu-code|generate-code))=(?:sm_|compute_|arch=|native|all)/,
    'List the arch in `archs`.',
  ],
  [/^(?:-gencode|--generate-code)$/, 'List the arch in `archs`.'],
  [/^(?:-f(?:no-)?(?:gpu|cuda)-rdc|-dc|(?:-rdc|--relocatable-device-code)=true)$/, "Set the target's `rdc`."],
  [/^-(?:cuid|fuse-cuid)=/, 'Remove it: each source gets a steady one.'],
  [
    /^-x(?:|c|c\+\+|hip|cuda)$/,
    "Put the sources in a group, and set its `language`: { files: ['...'], language: 'hip' }.",
  ],
];
/** The argument after one of these is meant for another tool. */
const FORWARDS = /^-(?:X(?!arch_)[\w-]+|mllvm)$/;
const TAKES_VALUE =
  /^(?:-[DUILlBxoz]|-include|-isystem|-iquote|-idirafter|-imacros|-target|-mllvm|-X[\w:+-]+|--[\w-]+)\s/;

/** What is wrong with one argument in a list of flags, if anything. */
export function checkFlag(flag: string, previous: string | undefined): Complaint | undefined {
  if (flag.trim() === '') return { message: 'a flag is empty', fix: 'Remove it.' };
  if (flag.includes('\0')) return { message: 'a flag holds a NUL character', fix: 'Remove it.' };
  if (FORWARDS.test(previous ?? '') || /^-[DI]$/.test(previous ?? '')) return undefined;
  const text = flag.trim();
  if (text.startsWith('-') && (text !== flag || /\s-[-\w]/.test(text) || TAKES_VALUE.test(text))) {
    const words = text.split(/\s+/).map((word) => `'${word}'`);
    const define = text.startsWith('-D') ? ' A macro whose value holds spaces belongs in `defines`.' : '';
    return { message: `"${flag}" is not one argument`, fix: `Give each its own string: ${words.join(', ')}.${define}` };
  }
  const fix = OWNED.find(([pattern]) => pattern.test(flag))?.[1];
  return fix === undefined ? undefined : { message: `${flag} is set by offload`, fix };
}
