import fs from 'node:fs';
import path from 'node:path';
import picomatch from 'picomatch';
import { bestEffort } from '../base/errors.ts';
import { readableNamesIn } from '../base/files.ts';

const TMPFS = 0x01021994;
const TMPFILES_DIRS = ['/usr/lib/tmpfiles.d', '/usr/local/lib/tmpfiles.d', '/run/tmpfiles.d', '/etc/tmpfiles.d'];

/** What is known to erase the sessions in the temp root `root` on this machine. */
export function cleanersOf(root: string, platform = process.platform, tmpfilesDirs = TMPFILES_DIRS): string[] {
  if (platform === 'win32')
    return /[\\/]temp([\\/]|$)/i.test(root) ? ['Storage Sense and Disk Cleanup, when they run'] : [];
  if (platform === 'darwin')
    return /^(\/private)?\/(tmp|var\/folders)(\/|$)/i.test(root)
      ? ['a reboot', "macOS's cleaner, after 3 days unused"]
      : [];
  const volume = bestEffort(() => fs.statfsSync(fs.existsSync(root) ? root : path.dirname(root)));
  return [
    ...(volume?.type === TMPFS ? ['a reboot (it is a tmpfs, held in memory)'] : []),
    ...tmpfilesCleaners(path.join(root, '-project/session/scratchpad/file'), readRules(tmpfilesDirs)),
  ];
}

/** One line of tmpfiles.d(5). */
interface Rule {
  type: string;
  target: string;
  age: string | undefined;
  file: string;
}

const TAKES_GLOB = /^[eRrxXzZ]/;
/** As the system's own cleaner, which runs as root, reads them. */
const SPECIFIERS: Record<string, string> = { h: '/root', U: '0', u: 'root', T: '/tmp', V: '/var/tmp', '%': '%' };

function tmpfilesCleaners(sample: string, rules: Rule[]): string[] {
  const levels = sample.split('/').map((_, index, parts) => parts.slice(0, index + 1).join('/') || '/');
  const met = rules
    .map((rule) => ({ ...rule, depth: levels.findIndex((level) => isAbout(rule, level)) }))
    .filter(({ depth }) => depth >= 0);
  // Ageing stops at any path that has a line of its own, `x` among them. `X` spares only the folder itself.
  const deepest = Math.max(...met.filter(({ type }) => !type.startsWith('X')).map(({ depth }) => depth));
  return met.flatMap(({ type, age, depth, file }) => {
    const ages = age && depth === deepest && /^[CdDeqQv]/.test(type);
    const times = [/^[DR]/.test(type) && 'at boot', ages && `after ${age} unused`].filter(Boolean);
    return times.length > 0 ? [`systemd-tmpfiles, ${times.join(' and ')} (${file})`] : [];
  });
}

const isAbout = ({ type, target }: Rule, level: string): boolean =>
  TAKES_GLOB.test(type)
    ? picomatch.isMatch(level, target, { noglobstar: true, noextglob: true, posix: true })
    : level === target;

/** A file in a later folder hides one of the same name. Of two lines that make one path, the first by file name counts. */
function readRules(dirs: string[]): Rule[] {
  const files = new Map<string, string>();
  for (const dir of dirs) for (const name of readableNamesIn(dir)) if (name.endsWith('.conf')) files.set(name, dir);
  const rules = new Map<string, Rule>();
  for (const [name, dir] of [...files].sort(([a], [b]) => (a < b ? -1 : 1))) {
    for (const rule of rulesIn(path.join(dir, name))) {
      const key = `${TAKES_GLOB.test(rule.type) ? rule.type[0] : ''} ${rule.target}`;
      if (!rules.has(key)) rules.set(key, rule);
    }
  }
  return [...rules.values()];
}

function rulesIn(file: string): Rule[] {
  return (bestEffort(() => fs.readFileSync(file, 'utf8')) ?? '').split('\n').flatMap((line) => {
    const fields = [...line.matchAll(/"([^"]*)"|'([^']*)'|\S+/g)].map((match) => match[1] ?? match[2] ?? match[0]);
    const [type = '', written = '', , , , age = '-'] = fields;
    const target = written
      .replace(/%(.)/g, (all, letter: string) => SPECIFIERS[letter] ?? all)
      .replace(/(.)\/+$/, '$1');
    if (!/^[a-z]/i.test(type) || !target.startsWith('/')) return [];
    // An age may begin with `~`, and with letters that choose among a file's times.
    return [{ type, target, age: age === '-' ? undefined : age.replace(/^~?(\w+:)?/, ''), file }];
  });
}
