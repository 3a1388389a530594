// Seeded folders that look like agents' work. The same name always gives the same bytes.
import { createCipheriv } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { scaled } from './measure.mjs';

const MB = 1e6;

/** Each row: how many files, their total size, the kind of content, and a path in which `#` is the file's number. */
export const WORKLOADS = {
  night: [
    [150, MB, 'code', 'scratchpad/scripts/step_#.py'],
    [90, 8 * MB, 'csv', 'scratchpad/data/batch%6/rows_#.csv'],
    [130, 6 * MB, 'json', 'scratchpad/results/run%10/scores_#.jsonl'],
    [40, 2.7 * MB, 'log', 'scratchpad/logs/worker_#.log'],
    [21, 3.75 * MB, 'noise', 'scratchpad/plots/figure_#.png'],
    [20, 0.5 * MB, 'log', 'tasks/task#.output'],
    [1, 3 * MB, 'log', 'scratchpad/logs/main.log'],
  ],
  tree: [
    [19_998, 148 * MB, 'code', 'scratchpad/node_modules/@/module_#.js'],
    [1, MB, 'log', 'scratchpad/logs/main.log'],
    [1, 2000, 'log', 'tasks/task0.output'],
  ],
  pipeline: [
    [1, 400 * MB, 'log', 'scratchpad/logs/main.log'],
    [1, 250 * MB, 'json', 'scratchpad/data/events.jsonl'],
    [1, 150 * MB, 'json', 'scratchpad/data/scored.jsonl'],
    [1, 200 * MB, 'noise', 'scratchpad/data/model.bin'],
    [1, 4000, 'code', 'scratchpad/run.py'],
    [1, 2000, 'log', 'tasks/task0.output'],
  ],
};

/** Ten times `tree`. */
export const LARGE_TREE = [[200_000, 1480 * MB, 'code', WORKLOADS.tree[0][3]]];

export const LOG = 'scratchpad/logs/main.log';
export const SMALL_FILE = 'tasks/task0.output';

export function generate(rows, root) {
  const source = contentSource();
  for (const [files, total, kind, pattern] of rows) {
    // Most files are small and a few are large.
    const shares = Array.from({ length: scaled(files) }, () => Math.exp(5 * source.random() ** 2));
    const unit = scaled(total) / shares.reduce((a, b) => a + b);
    for (const [n, share] of shares.entries()) {
      const inPackage = `pkg${Math.floor(n / 50)}/${source.any(['.', 'lib', 'lib/util', 'lib/core/internal', 'test'])}`;
      const file = path.join(
        root,
        pattern
          .replace('#', n)
          .replace('@', inPackage)
          .replace(/%(\d+)/, (_, groups) => n % groups),
      );
      fs.mkdirSync(path.dirname(file), { recursive: true });
      const fd = fs.openSync(file, 'wx');
      for (let left = Math.round(share * unit); left > 0; )
        left -= fs.writeSync(fd, source.bytes(kind, Math.min(left, 65536)));
      fs.closeSync(fd);
    }
  }
}

export function contentSource(seed = 1) {
  let state = seed;
  const random = () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
  const below = (n) => Math.floor(random() * n);
  const any = (list) => list[below(list.length)];
  const usual = (list) => list[Math.floor(random() ** 5 * list.length)];
  const several = (length, make) => Array.from({ length }, make);

  const sounds = 'al bin cor de ex fil gen hash it job ken lim mod net op par que run src tok up val wri'.split(' ');
  const words = several(2000, () => any(sounds) + any(sounds) + any(['', 's', 'ed', 'ion']));
  const phrases = several(200, () => several(5 + below(8), () => usual(words)).join(' '));
  const states = ['succeeded', 'started', 'pending', 'deferred', 'failed'];
  let serial = 0;
  let clock = 1_760_000_000_000;
  let identifiers = words;
  const name = () => usual(identifiers);
  const tick = (most) => {
    clock += below(most);
    return clock;
  };
  const statements = [
    () => `export function ${name()}(${name()}, settings = {}) {\n`,
    () => `  const ${name()} = await self.${name()}.${name()}(${below(100)});\n`,
    () => `  if (${name()} === undefined) {\n    throw new RangeError('missing ${name()}');\n  }\n`,
    () => `  // ${usual(phrases)}\n`,
    () => `  return ${name()}.filter((row) => row.${name()});\n}\n\n`,
  ];
  const lines = {
    code: () => any(statements)(),
    csv: () =>
      `${serial++},2026-03-${10 + below(3)},${usual(words)},${usual(states)},sector-${below(4)},${below(1000) / 10},true,EUR\n`,
    json: () =>
      `{"id":${serial++},"at":${tick(900)},"name":"${usual(words)}","result":"${usual(states)}","score":${below(1e4) / 100},"text":"${usual(phrases)}"}\n`,
    log: () =>
      `${tick(50)} ${usual(['INFO', 'DEBUG', 'WARN'])} [thread-${below(8)}] ${usual(phrases)} row=${serial++} wait=${below(900)}ms\n`,
  };
  const cipher = createCipheriv('aes-128-ctr', Buffer.alloc(16, seed), Buffer.alloc(16));

  function bytes(kind, size) {
    if (kind === 'noise') return cipher.update(Buffer.alloc(size));
    if (kind === 'code') identifiers = several(40, () => usual(words));
    let text = '';
    while (text.length < size) text += lines[kind]();
    return Buffer.from(text, 'latin1');
  }
  return { random, any, bytes };
}
