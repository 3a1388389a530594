// The same commands on real file systems. A copy of a mounted image holds what had reached the disk, and nothing else.
import { execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { describe, expect, test } from 'vitest';
import { RCLONE } from '../../scripts/s3-server.mjs';
import { PLATFORM } from '../helpers/box.js';
import { checkCut, LOCAL, newMachine, REMOTE } from './scenarios.js';
import { record, SimulatedDisk, treeIn } from './simulated-disk.js';

/** The least that each can be made in, and mount options that keep it from writing out by itself. */
const SYSTEMS = { ext4: [16, 'commit=300'], xfs: [300, 'nouuid'], btrfs: [128, 'commit=300'] };

const run = (program, ...args) => execFileSync(program, args, { env: { PATH: '/usr/sbin:/usr/bin:/sbin:/bin' } });
const hasRoot = PLATFORM === 'linux' && process.getuid() === 0 && fs.existsSync('/dev/loop-control');
const canMake = (system) => hasRoot && ['/usr/sbin', '/sbin'].some((dir) => fs.existsSync(`${dir}/mkfs.${system}`));

async function mounted(image, dir, options, use) {
  run('mount', '-o', `loop,${options}`, image, dir);
  try {
    return await use();
  } finally {
    spawnSync('umount', [dir]);
  }
}

describe.for(Object.entries(SYSTEMS))('promise 2: on %s', ([system, [mebibytes, options]]) => {
  test.runIf(canMake(system)).for(Object.entries({ ...LOCAL, ...(RCLONE && REMOTE) }))(
    '%s survives a power cut after each sync, which leaves what the simulated disk allows',
    async ([, prepare]) => {
      const box = newMachine();
      const image = `${box.disk}.img`;
      fs.writeFileSync(image, '');
      fs.truncateSync(image, mebibytes * 2 ** 20);
      run(`mkfs.${system}`, '-q', image);
      const [scenario, { code, stderr, moments }] = await mounted(image, box.disk, options, async () => {
        const prepared = await prepare(box);
        run('sync', '--file-system', box.disk);
        return [prepared, await record(box, prepared.args, { DISK_IMAGE: image, DISK_WATCHES: prepared.watches })];
      });
      expect(code, stderr).toBe(0);
      await scenario.meanwhile?.();
      const disk = new SimulatedDisk(moments[0]);
      const [before] = disk.outcomes(0);
      for (const [index, moment] of moments.entries()) {
        disk.advance(moment);
        if (!moment.synced && !moment.isLast) continue;
        await mounted(`${image}.${index}`, box.disk, options, async () => {
          const [tree, when] = [treeIn(box.disk), `moment ${index + 1} of ${moments.length}`];
          expect(disk.allows(tree), `foreseen at ${when}`).toBe(true);
          await checkCut(box, scenario, { ...moment, when, tree });
        });
        fs.rmSync(`${image}.${index}`);
      }
      expect(disk.allows(before), 'all that the command did can be lost').toBe(false);
    },
  );
});
