// `npm run soak`: a long run of edits, with kills and damage mixed in. SOAK_EDITS and SOAK_SEED change it.
import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DAMAGE, edit, editor, killAfter, storedFiles } from './support/chaos.ts';
import { sandbox } from './support/index.ts';

const EDITS = Number(process.env.SOAK_EDITS ?? 1000);
const SEED = Number(process.env.SOAK_SEED ?? 1);
const fraction = fc.nat(9999).map((number) => number / 10_000);

test(`${EDITS} edits, with a kill and a damaged file for every ten, give no stale and no failed build`, {
  timeout: 0,
}, async () => {
  const box = sandbox();
  const apply = editor(box);
  const chance = fc.record({
    edit,
    damage: fc.constantFrom(...Object.values(DAMAGE)),
    file: fraction,
    where: fraction,
  });
  const clean = new Map();
  const done = { kills: 0, damaged: 0 };

  for (const [index, step] of fc.sample(chance, { seed: SEED, numRuns: EDITS, unbiased: true }).entries()) {
    apply(step.edit);
    // A build may end before its kill, which is then owed to the next.
    if (done.kills < (index + 1) / 10 && (await killAfter(box, 1 + Math.floor(step.where * 12)))) done.kills++;
    if (index % 10 === 5) {
      // The files that were used last are the ones that the next builds will want.
      const files = storedFiles(box, { newest: 60 });
      step.damage(files[Math.floor(step.file * files.length)], step.where);
      done.damaged++;
    }
    await box.build();

    const inputs = Object.entries(box.digests('.')).filter(([name]) => !name.startsWith('build/'));
    const state = createHash('sha256').update(JSON.stringify(inputs)).digest('hex');
    if (!clean.has(state)) clean.set(state, await box.cleanDigests());
    expect(box.digests(), `after edit ${index}: ${JSON.stringify(step.edit)}`).toEqual(clean.get(state));
  }
  console.log(`${EDITS} edits, ${done.kills} kills, ${done.damaged} damaged files, ${clean.size} clean builds`);
  expect(done.damaged).toBe(Math.floor((EDITS + 4) / 10));
  // The kill of the last ten edits may still be owed, unless it is the only one.
  expect(done.kills).toBeGreaterThanOrEqual(Math.max(1, Math.ceil(EDITS / 10) - 1));
});
