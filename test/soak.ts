// `npm run soak`: a long run of edits, with kills and damage mixed in. SOAK_EDITS, SOAK_SEED and SOAK_FROM change it.
import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { FIRST, SETTINGS } from './support/changing-project.ts';
import { DAMAGE, editor, killAfter, storedFiles } from './support/chaos.ts';
import { sandbox } from './support/index.ts';
import { watching } from './support/watching.ts';

const EDITS = Number(process.env.SOAK_EDITS ?? 3000);
/** Skips the edits before this one, to come back to a failure. */
const FROM = Number(process.env.SOAK_FROM ?? 0);
const SEED = Number(process.env.SOAK_SEED ?? 1);
/** A round moves among the eight states of three settings, so that it needs few clean builds. */
const ROUND = 40;
const NAMES = Object.keys(SETTINGS);

const fraction = fc.nat(9999).map((number) => number / 10_000);
const twoOf = (values) => fc.shuffledSubarray(values, { minLength: 2, maxLength: 2 });
/** Mostly the first value, for what is slow to build or hides other settings. */
const RARE = ['archs', 'rdc', 'first', 'src/n.h'];
const round = fc.record({
  values: fc.record(Object.fromEntries(NAMES.map((name) => [name, twoOf(SETTINGS[name])]))),
  rare: fc.constantFrom(...RARE, ...RARE.map(() => undefined)),
  live: fc.shuffledSubarray(NAMES, { minLength: 3, maxLength: 3 }),
  steps: fc.array(
    fc.record({ which: fc.nat(2), damage: fc.constantFrom(...Object.values(DAMAGE)), file: fraction, where: fraction }),
    { minLength: ROUND, maxLength: ROUND },
  ),
});

/** A round's first edit changes many settings, as a branch switch does. Each later one flips a live setting. */
function stepsOf({ values, rare, live, steps }) {
  const isDrawn = (name) => !RARE.includes(name) || name === rare || live.includes(name);
  const settings = Object.fromEntries(NAMES.map((name) => [name, isDrawn(name) ? values[name][0] : FIRST[name]]));
  return steps.map((step, index) => {
    const name = live[step.which];
    settings[name] = values[name].find((value) => value !== settings[name]);
    return { ...step, settings: { ...settings }, edited: index === 0 ? 'all' : name };
  });
}

test(`${EDITS} edits, half of them under a watch, with kills and damage, give no stale and no failed build`, {
  timeout: 0,
}, async () => {
  const box = sandbox();
  const apply = editor(box);
  const rounds = fc.sample(round, { seed: SEED, numRuns: Math.ceil(EDITS / ROUND), unbiased: true });
  const clean = new Map();
  const done = { built: 0, watched: 0, kills: 0, watchKills: 0, damaged: 0 };
  let watch = null;
  onTestFinished(() => watch?.stop());

  function damage({ damage, file, where }) {
    // The files that were used last are the ones that the next builds will want.
    const files = storedFiles(box, { newest: 60 });
    damage(files[Math.floor(file * files.length)], where);
    done.damaged++;
  }
  async function cleanDigests(tree) {
    const state = createHash('sha256').update(JSON.stringify(tree)).digest('hex');
    if (!clean.has(state)) clean.set(state, await box.cleanDigests());
    return clean.get(state);
  }

  let [last, before] = [];
  for (const [index, step] of rounds.flatMap(stepsOf).slice(0, EDITS).entries()) {
    if (index < FROM) continue;
    // Each stretch spans two rounds, so that both ways of building meet new states and old ones.
    const isWatched = index > FROM && Math.floor((index + ROUND / 2) / ROUND) % 2 === 1;
    if (isWatched && !watch) {
      watch = watching(box);
      expect(await watch.settle(last), `at the start of a watch, before edit ${index}`).toEqual(last);
    } else if (!isWatched && watch) {
      await watch.stop();
      watch = null;
    }

    const expected = await cleanDigests(apply(step.settings));
    const when = `after edit ${index} (${step.edited}${watch ? ', watched' : ''}): ${JSON.stringify(step.settings)}`;
    const events = 1 + Math.floor(step.where * 8);
    if (watch) {
      expect(await watch.settle(expected), when).toEqual(expected);
      // Only an edit that changes an output is sure to start a build. Undo it and redo it, to kill that build.
      if (done.watchKills < Math.floor(++done.watched / 15) && !isDeepStrictEqual(expected, last)) {
        apply(before);
        if (await watch.killAfter(events)) done.watchKills++;
        damage(step);
        apply(step.settings);
        watch = watching(box);
        expect(await watch.settle(expected), `in a new watch, ${when}`).toEqual(expected);
      }
    } else {
      // A build may end before its kill, which is then owed to the next.
      if (done.kills < ++done.built / 10 && (await killAfter(box, events))) done.kills++;
      if (index % 10 === 5) damage(step);
      await box.build();
      expect(box.digests(), when).toEqual(expected);
    }
    [last, before] = [expected, step.settings];
    if ((index + 1) % 200 === 0) console.log(`${index + 1} edits`);
  }
  console.log(`${EDITS} edits, ${clean.size} clean builds, ${JSON.stringify(done)}`);
  // Some kills may still be owed.
  expect(done.kills).toBeGreaterThanOrEqual(Math.floor(done.built / 20));
  expect(done.watchKills).toBeGreaterThanOrEqual(Math.floor(done.watched / 60));
});
