import fs from 'node:fs';
import { describe } from 'vitest';
import { ID, test } from '../helpers/box.js';
import { filesOf, flipByte, readTree } from '../helpers/tree.js';
import { FIRST, SECOND } from './fault-cases.js';

const HARMS = {
  flipped: (file) => flipByte(file),
  truncated: (file) => fs.truncateSync(file, fs.statSync(file).size >> 1),
  removed: (file) => fs.rmSync(file),
};

describe.concurrent.for(['.pack', '.list', '.snapshot'])('the newest %s file', (ending) => {
  test.for(Object.keys(HARMS))(
    'when %s, is reported, yields no wrong byte, and is repaired from the live files',
    async (harm, { box, expect }) => {
      await box.saved(FIRST);
      await box.saved({
        'scratchpad/small': SECOND['scratchpad/small'],
        'scratchpad/large': SECOND['scratchpad/large'],
      });
      HARMS[harm](filesOf(box.sessionStore, ending).at(-1));

      const report = await box.cr('snapshots', 'verify');
      expect(report.code).toBe(1);
      expect(report.stdout).toMatch(
        ending === '.pack' ? /scratchpad\/large \(snapshot 2\): its stored data/ : /snapshot 2 is (damaged|missing)/,
      );
      const restored = await box.cr('restore', ID, '--to', 'out');
      expect(restored.code).toBe(3);
      expect(restored.stderr).toMatch(ending === '.pack' ? /not restored: scratchpad\/large/ : /snapshot 1/);
      const survivors =
        ending === '.pack' && harm !== 'removed' ? ['scratchpad/old', 'scratchpad/small'] : ['scratchpad/old'];
      expect(readTree(`${box.project}/out`)).toEqual(Object.fromEntries(survivors.map((name) => [name, SECOND[name]])));

      await box.cr('save');
      expect((await box.cr('restore', ID, '--to', 'out')).code).toBe(0);
      expect(readTree(`${box.project}/out`)).toEqual(SECOND);
      await box.cr('snapshots', 'prune', '--damaged', '--yes');
      expect((await box.cr('snapshots', 'verify')).code).toBe(0);
    },
  );
});
