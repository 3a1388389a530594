import fs from 'node:fs';
import path from 'node:path';
import { bestEffort } from '../base/errors.ts';
import { namesIn } from '../base/files.ts';
import { isInside } from '../base/folders.ts';

const TMPFS = 0x01021994;
const TMPFILES_DIRS = ['/usr/lib/tmpfiles.d', '/usr/local/lib/tmpfiles.d', '/run/tmpfiles.d', '/etc/tmpfiles.d'];

/** What is known to erase `dir` on this machine. */
export function cleanersOf(dir: string, platform = process.platform, tmpfilesDirs = TMPFILES_DIRS): string[] {
  if (platform === 'win32')
    return /[\\/]temp([\\/]|$)/i.test(dir) ? ['Storage Sense and Disk Cleanup, when they run'] : [];
  if (platform === 'darwin')
    return /^(\/private)?\/(tmp|var\/folders)(\/|$)/.test(dir)
      ? ['a reboot', "macOS's cleaner, after 3 days unused"]
      : [];
  const inMemory =
    bestEffort(() => fs.statfsSync(dir).type) === TMPFS ? ['a reboot (it is a tmpfs, held in memory)'] : [];
  // A file in a later folder hides one of the same name in an earlier folder.
  const files = new Map(
    tmpfilesDirs.flatMap((folder) =>
      (bestEffort(() => namesIn(folder)) ?? []).map((name) => [name, path.join(folder, name)] as const),
    ),
  );
  return [
    ...inMemory,
    ...[...files.values()].filter((file) => file.endsWith('.conf')).flatMap((file) => rulesFor(dir, file)),
  ];
}

function rulesFor(dir: string, file: string): string[] {
  return (bestEffort(() => fs.readFileSync(file, 'utf8')) ?? '').split('\n').flatMap((line) => {
    const [type = '', target = '', , , , age = '-'] = line.trim().split(/\s+/);
    if (!/^[dDeqQv]/.test(type) || !target.startsWith('/') || !isInside(dir, target)) return [];
    const times = [type.startsWith('D') && 'at boot', age !== '-' && `after ${age} unused`].filter(Boolean);
    return times.length > 0 ? [`systemd-tmpfiles, ${times.join(' and ')} (${file})`] : [];
  });
}
