// The schedule over hours, in a world that answers its jobs at once and on paper.
import { describe, expect, test } from 'vitest';
import { initialState, step } from '../../../src/run/host/schedule.ts';

const [SECOND, MINUTE, HOUR] = [1000, 60_000, 3_600_000];
/** The wait between two passes, and one tick of this world. */
const LATEST_PASS = 3.1 * SECOND;
const large = (path, size) => ({ paths: [path], size });

/** `answer(job, now)` gives an outcome, with the `ms` that the job takes and the `cpu` that it uses. */
class World {
  now = 0;
  started = [];
  running = [];

  constructor(answer = () => ({}), { hasRemote = false } = {}) {
    this.answer = answer;
    this.state = initialState(0, hasRemote);
    this.send({ is: 'sessions', open: ['a'], left: [] });
  }

  send(event) {
    const { state, jobs, interrupts } = step(this.state, event, this.now);
    this.state = state;
    for (const one of interrupts ? this.running : []) Object.assign(one, { endsAt: this.now, isDone: false });
    for (const job of jobs) {
      const { ms = 10, ...outcome } = this.answer(job, this.now) ?? {};
      this.running.push({ isDone: true, cpu: 1, ...outcome, job, endsAt: this.now + ms });
      this.started.push({ ...job, at: this.now });
    }
    return this;
  }

  play(ms, tick = SECOND) {
    for (const end = this.now + ms; this.now < end; ) {
      const [next] = this.running.sort((a, b) => a.endsAt - b.endsAt);
      this.now = Math.min(this.now + tick, end, next?.endsAt ?? end);
      if (next?.endsAt !== this.now) this.send({ is: 'tick' });
      else this.send({ is: 'job ended', job: next.job, cpu: next.cpu, outcome: this.running.shift() });
    }
    return this;
  }

  timesOf = (kind, id) => this.started.filter((job) => job.kind === kind && (!id || job.id === id)).map(({ at }) => at);
  gapsOf = (kind, id) => this.timesOf(kind, id).flatMap((at, i, all) => (i > 0 ? at - all[i - 1] : []));
  kindsSince = (time) => this.started.filter(({ at }) => at >= time).map(({ kind }) => kind);
}

describe('work at risk', () => {
  test('through hours of huge files, scans, heals, thinning and hung pushes, no quick pass is late', () => {
    const world = new World(
      ({ kind }, now) => {
        const wipe = { key: String(Math.floor(now / HOUR)), quietFor: 10 * SECOND };
        const found = { trees: ['deps'], deferred: [large('db', 1e9), large('log', 2e7)], wipe };
        return kind === 'pass'
          ? { ...found, hasCommitted: true, needsThinning: true }
          : { ms: 5 * MINUTE, cpu: MINUTE };
      },
      { hasRemote: true },
    ).play(4 * HOUR);
    expect(Math.max(...world.gapsOf('pass'))).toBeLessThan(LATEST_PASS);
    for (const kind of ['files', 'scan', 'heal', 'thin', 'push', 'tidy'])
      expect(world.timesOf(kind).at(-1), kind).toBeGreaterThan(2.5 * HOUR);
  });

  test('a cheap large file is saved every few seconds, and a costly one gets under a tenth of a core', () => {
    const savesInAnHour = (cpu) =>
      new World(({ kind }) => (kind === 'pass' ? { deferred: [large('db', 1e8)] } : { ms: cpu, cpu }))
        .play(HOUR)
        .timesOf('files').length;
    expect(savesInAnHour(50)).toBeGreaterThan(HOUR / (4.1 * SECOND));
    expect((savesInAnHour(4000) * 4000) / HOUR).toBeLessThan(0.1);
    expect((savesInAnHour(4000) * 4000) / HOUR).toBeGreaterThan(0.05);
  });

  test('a large file whose save failed is tried again, though no pass names it again', () => {
    const world = new World(({ kind }, now) =>
      kind === 'pass' ? { deferred: now < 3 * SECOND ? [large('db', 1e8)] : [] } : { isDone: now > MINUTE },
    ).play(HOUR);
    expect(world.timesOf('files').filter((at) => at > MINUTE)).toHaveLength(1);
  });

  test.for([
    [true, 10 * MINUTE],
    [false, 22 * SECOND],
  ])('with events %s, scans of 200,000 entries are %i ms apart', ([hasEvents, gap]) => {
    const world = new World(({ kind }) => ({ hasEvents, trees: ['deps'], scanned: kind === 'scan' ? 200_000 : 5 }));
    for (const seen of world.play(HOUR).gapsOf('scan')) expect(Math.abs(seen - gap)).toBeLessThanOrEqual(SECOND);
    expect(world.timesOf('scan')[0]).toBeLessThan(2.1 * SECOND);
  });

  test('a hint waits for a quick pass, and too many of them become a scan', () => {
    const world = new World(() => ({ trees: ['deps'] })).play(5 * SECOND);
    world.send({ is: 'hints', id: 'a', paths: ['deps/x', 'elsewhere'] }).play(3 * SECOND);
    const hints = world.started.find(({ kind }) => kind === 'hints');
    expect(hints.taken.map(([path]) => path)).toEqual(['deps/x']);
    expect(world.timesOf('pass').some((at) => at >= 5 * SECOND && at < hints.at)).toBe(true);
    world.send({ is: 'hints', id: 'a', paths: Array.from({ length: 2001 }, (_, i) => `deps/${i}`) }).play(5 * SECOND);
    expect([world.timesOf('hints').length, world.timesOf('scan').length]).toEqual([1, 2]);
  });

  test('a tree that has gone gets one scan, which records that', () => {
    const world = new World((_, now) => ({ trees: now < 10 * SECOND ? ['deps'] : [] })).play(HOUR);
    const scans = world.started.filter(({ kind }) => kind === 'scan');
    expect(scans.map(({ taken }) => taken)).toEqual([[['deps', { is: 'behind' }]], [['deps', { is: 'vanished' }]]]);
  });
});

test('promise 3: a sweep is healed once, and only after it has been quiet', () => {
  const world = new World((_, now) => ({ wipe: { key: String(Math.min(now, MINUTE)), quietFor: 10 * SECOND } }));
  const [healedAt, again] = world.play(HOUR).timesOf('heal');
  expect([Math.round((healedAt - MINUTE) / (5 * SECOND)), again]).toEqual([2, undefined]);
});

describe('a session that claude has left', () => {
  const leftAfter = (answer) => new World(answer).play(MINUTE).send({ is: 'sessions', open: ['b'], left: ['a'] });

  test('retires after a last save, and then costs a look a minute', () => {
    const world = leftAfter().play(HOUR);
    expect(world.timesOf('retire')).toHaveLength(1);
    expect(world.timesOf('pass', 'a').at(-1)).toBeLessThan(MINUTE + 12 * SECOND);
    expect(world.timesOf('look').length).toBeLessThanOrEqual(60);
    expect(Math.max(...world.gapsOf('pass', 'b'))).toBeLessThan(LATEST_PASS);
  });

  test.for([
    ['its files change', ({ kind }, now) => ({ hasFoundWork: kind === 'pass' && now < HOUR })],
    ['a process uses its folder', ({ kind }, now) => ({ isDone: kind !== 'retire' || now > HOUR })],
  ])('is saved as before for as long as %s', ([, answer]) => {
    const world = leftAfter(answer).play(1.1 * HOUR);
    expect(Math.max(...world.gapsOf('pass', 'a'))).toBeLessThan(LATEST_PASS);
    expect(Math.floor(world.timesOf('pass', 'a').at(-1) / (2 * MINUTE))).toBe(30);
  });

  test('comes back when a look finds work, and when claude returns to it', () => {
    const world = leftAfter(({ kind }, now) => ({ hasFoundWork: kind === 'look' && now < 3 * MINUTE })).play(HOUR);
    expect(world.timesOf('retire')).toHaveLength(2);
    world.send({ is: 'sessions', open: ['a'], left: ['b'] }).play(HOUR);
    expect(world.timesOf('pass', 'a').at(-1)).toBeGreaterThan(world.now - 3 * SECOND);
  });
});

describe('pushing and tidying', () => {
  const pushesWith = (isDone) =>
    new World(({ kind }, now) => (kind === 'push' ? { isDone: isDone(now) } : { hasCommitted: now < 3 * SECOND }), {
      hasRemote: true,
    }).play(1.2 * HOUR);

  test('a commit is pushed after 3 minutes, and an idle session no more', () => {
    const pushes = pushesWith(() => true).started.filter(({ kind }) => kind === 'push');
    expect(pushes.map(({ at, ids }) => [Math.round(at / MINUTE), ids])).toEqual([[3, ['a']]]);
  });

  test('a failed push is tried again while the session idles, at most 3 minutes apart, until it works', () => {
    const world = pushesWith((now) => now > HOUR);
    const gaps = world.gapsOf('push').map((gap) => Math.round(gap / (30 * SECOND)));
    expect([gaps.slice(0, 4), Math.max(...gaps)]).toEqual([[1, 2, 4, 6], 6]);
    expect(world.timesOf('push').filter((at) => at > HOUR)).toHaveLength(1);
  });

  test('a run that is cut off after 8 s has tidied up', () => {
    expect(new World().play(8 * SECOND).timesOf('tidy')).toHaveLength(1);
  });
});

describe('the end', () => {
  const busy = () =>
    new World(({ kind }) =>
      kind === 'pass' ? { deferred: [large('db', 1e9)] } : { ms: kind === 'tidy' ? 1 : HOUR, needsThinning: true },
    ).play(MINUTE + SECOND);

  test('a hurry stops slow work for a quick pass, and ends by itself if no shutdown follows', () => {
    const world = busy().send({ is: 'hurry' });
    const at = world.now;
    expect(world.play(4 * SECOND).kindsSince(at)).toEqual(['pass']);
    expect(world.play(MINUTE).kindsSince(at)).toContain('files');
  });

  test('after a signal, the last save is stopped within 2 s, and nothing is thinned', () => {
    const world = busy().send({ is: 'hurry' }).play(100).send({ is: 'claude ended', isCutOff: true });
    const at = world.now;
    expect([world.play(2 * SECOND, 100).state.phase.is, world.kindsSince(at)]).toEqual(['stopped', ['last save']]);
  });

  test('an orderly exit takes as long as it needs, unless the user stops it', () => {
    const world = busy().send({ is: 'claude ended', isCutOff: false });
    const at = world.now;
    expect([world.play(1.5 * HOUR).state.phase.is, world.kindsSince(at)]).toEqual(['finishing', ['last save', 'thin']]);
    expect(world.send({ is: 'stop' }).play(SECOND).state.phase.is).toBe('stopped');
  });
});

test('whatever happens, a step changes nothing that it is given, a lane runs one job, and the run ends', () => {
  for (let seed = 1; seed <= 20; seed++) {
    let bits = seed;
    const pick = (...choices) => {
      bits = (Math.imul(bits, 1103515245) + 12345) >>> 0;
      return choices[(bits >>> 16) % choices.length];
    };
    const outcome = () => ({
      ...{ ms: pick(5, 500, 20_000), isDone: pick(true, true, false), trees: pick([], ['t'], ['t', 'u']) },
      ...{ deferred: pick([], [large('t/x', pick(1e7, 1e9))]), hasFoundWork: pick(false, false, false, true) },
      ...{ hasCommitted: pick(true, false), needsThinning: pick(true, false) },
    });
    const world = new World(outcome, { hasRemote: true });
    for (let turn = 0; turn < 30; turn++) {
      const [open, ...left] = pick(['a', 'b'], ['b', 'a'], ['c', 'a', 'b']);
      const event = pick(
        { is: 'sessions', open: [open], left },
        { is: 'hints', id: 'a', paths: ['t/y'] },
        { is: 'hurry' },
      );
      const [before, copy] = [world.state, structuredClone(world.state)];
      world.send(event).play(pick(100, 3000, 30_000));
      expect(before, `seed ${seed}`).toEqual(copy);
      const lanes = world.running.map(({ job }) => `${job.id} ${job.lane}`);
      expect(new Set(lanes).size, `seed ${seed}`).toBe(lanes.length);
    }
    world.send({ is: 'claude ended', isCutOff: pick(true, false) }).play(5 * MINUTE);
    expect(world.state.phase.is, `seed ${seed}`).toBe('stopped');
    for (const { standing } of world.state.sessions.values())
      expect(standing, `seed ${seed}`).toMatch(/closed|retired/);
  }
});
