export { isNvcc, nvccDriver } from './driver/index.ts';
export { nvccToolchain } from './toolchain.ts';
