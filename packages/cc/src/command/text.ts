/** Whether text came whole from its bytes. Decoding puts U+FFFD for those that aren't UTF-8, and UTF-16 has NULs. */
export function isIntact(text: string): boolean {
  return !text.includes('\uFFFD') && !text.includes('\0');
}
