import { dirname } from 'node:path';
import { findSdkLibrary, includePathOf, libraryFoldersOf, systemLibraryFolders } from '@offload/cc';
import { type LibraryFlags, type LibraryRequest, Problem, type Reader } from '@offload/plugin';
import { findRocm } from './rocm.ts';

const HEADER_ONLY = ['rocprim', 'hipcub', 'thrust', 'rocwmma'];

/** For `hip` and `hip:NAME` in `libraries`. It needs no compiler for device code, and no arch. */
export async function hipLibrary(request: LibraryRequest, reader: Reader): Promise<LibraryFlags> {
  const found = findRocm(request, reader);
  // The target's compiler may have brought a ROCm of its own.
  const { hostFlags = [], libraries = [] } = request.toolchain ?? {};
  const root = includePathOf(hostFlags).system.map((folder) => dirname(folder))[0] ?? found.root;
  const [libraryDir = found.libraryDir] = libraryFoldersOf(libraries);
  if (root === undefined || libraryDir === undefined) {
    const places = root ?? 'ROCM_PATH, HIP_PATH, beside hipconfig, or in /opt/rocm*, /usr/local or /usr';
    throw new Problem(`found no HIP runtime in ${places}`, {
      where: request.where,
      fix: 'Install ROCm, or on Debian: apt install libamdhip64-dev',
    });
  }
  const isSystem = root === '/usr';
  const runtime = {
    compile: ['-D__HIP_PLATFORM_AMD__', ...(isSystem ? [] : ['-isystem', `${root}/include`])],
    link: [...(isSystem ? [] : [`-L${libraryDir}`]), '-lamdhip64'],
  };
  return findSdkLibrary(
    {
      title: `ROCm in ${root}`,
      runtime,
      libraryFolders: isSystem ? systemLibraryFolders(reader) : [libraryDir],
      includeFolders: [`${root}/include`],
      headerOnly: HEADER_ONLY,
    },
    // rocThrust keeps its headers under Thrust's name.
    request.name === 'rocthrust' ? { ...request, name: 'thrust' } : request,
    reader,
  );
}
