/** The bundler fills these in. */
declare const PACKAGE_VERSION: string;
declare const SOURCE_DIGEST: string;

export const version: string = PACKAGE_VERSION;
/** Cached plans are keyed on it. */
export const sourceDigest: string = SOURCE_DIGEST;
