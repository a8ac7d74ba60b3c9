const MAGIC = '!<arch>\n';
const HEADER_BYTES = 60;

/** An archive without an index, which is enough for a linker that is told to take all of it. */
export function writeArchive(members: readonly Buffer[]): Buffer {
  const entries = members.flatMap((member, index) => {
    const header = `${`${index}.o/`.padEnd(16)}${'0'.padEnd(12)}0     0     644     ${`${member.length}`.padEnd(10)}\`\n`;
    return [Buffer.from(header), member, Buffer.from(member.length % 2 === 1 ? '\n' : '')];
  });
  return Buffer.concat([Buffer.from(MAGIC), ...entries]);
}

/** The members of an archive that `writeArchive` made. */
export function readArchive(archive: Buffer): Buffer[] {
  const members: Buffer[] = [];
  for (let at = MAGIC.length; at < archive.length; ) {
    const size = Number(archive.toString('latin1', at + 48, at + 58));
    at += HEADER_BYTES;
    members.push(archive.subarray(at, at + size));
    at += size + (size % 2);
  }
  return members;
}
