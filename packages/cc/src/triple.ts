/** LLVM 24 spells `amdgcn` as `amdgpu`, followed by the processor's version. */
export const AMD_TRIPLE = /^amd(?:gcn|gpu)/;
export const AMD_SPIRV_TRIPLE = 'spirv64-amd-amdhsa';

/** The arch that a triple names by itself: `gfx90a` for `amdgpu9.0a`, and `gfx10-3-generic` for `amdgpu10.3`. */
export function archOfTriple(triple: string): string | undefined {
  if (triple.startsWith(AMD_SPIRV_TRIPLE)) return 'amdgcnspirv';
  const [, major, minor] = /^amdgpu(\d+)(?:\.(\w+))?-/.exec(triple) ?? [];
  if (major === undefined) return undefined;
  return minor?.length === 2 ? `gfx${major}${minor}` : `gfx${major}${minor ? `-${minor}` : ''}-generic`;
}
