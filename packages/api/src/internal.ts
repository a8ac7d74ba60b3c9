// What the command line and the esbuild plugin need beyond the public entry. The package doesn't export it.
export { killTree, Problem } from '@offload/core';
export { errorEvent, suggest } from '@offload/project';
export { version } from './edition.ts';
export { launch } from './launch.ts';
