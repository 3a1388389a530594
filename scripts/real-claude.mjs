// Installs the real Claude Code, and runs commands where it can reach no network and no real /tmp.
import { execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { REPO, removeTree } from './sandbox.mjs';

export const PINNED = '2.1.358';
/** A version that ignores CLAUDE_CODE_PLUGIN_DIRS. */
export const OLD = '2.1.278';

const folderOf = (version) => path.join(REPO, '.cache', `claude-${version}`);

export const claudeProgram = (version) => path.join(folderOf(version), 'node_modules/.bin/claude');

export function installClaude(version) {
  const done = path.join(folderOf(version), 'installed');
  if (fs.existsSync(done)) return;
  const args = [
    'install',
    '--prefix',
    folderOf(version),
    '--no-audit',
    '--no-fund',
    `@anthropic-ai/claude-code@${version}`,
  ];
  execFileSync('npm', args, { stdio: 'inherit' });
  fs.writeFileSync(done, '');
}

const UNSHARE = [
  ...(process.getuid?.() === 0 ? [] : ['--map-root-user']),
  '--net',
  '--mount',
  '--pid',
  '--fork',
  '--mount-proc',
  '--kill-child',
];
const SYSTEM_PATH = '/usr/sbin:/usr/bin:/sbin:/bin';

/** Why this machine cannot isolate claude, if it cannot. */
export function isolationProblem() {
  if (process.platform !== 'linux') return 'it needs Linux namespaces';
  const probe = spawnSync('unshare', [...UNSHARE, 'sh', '-c', 'ip link set lo up && tmux -V'], {
    env: { PATH: SYSTEM_PATH },
    encoding: 'utf8',
  });
  return probe.status === 0
    ? undefined
    : `it needs unshare, iproute2, tmux and the right to make namespaces (${probe.stderr?.trim() || probe.error?.message})`;
}

// The checkout, Node and rclone may themselves lie under /tmp, so they are mounted into the new one.
// /mnt is an empty folder too, for whatever must not be under /tmp. Bash stays as process 1, to collect orphans.
const ENTER = `set -e; ip link set lo up; cd "$0"; mkdir repo bin home mnt; mount --bind "$1" repo
for program in "$2" \${3:+"$3"}; do : > "bin/\${program##*/}"; mount --bind "$program" "bin/\${program##*/}"; done
mount --rbind "$0" /tmp; mount --bind /tmp/mnt /mnt; shift 3; cd /tmp/repo; node "$@"; exit`;

/** Runs Node with `args` from the checkout, with loopback alone, an empty /tmp and its own process tree. */
export function runIsolated(args, options = { stdio: 'inherit' }) {
  const tmp = fs.mkdtempSync(path.join(os.tmpdir(), 'cr-isolated-'));
  // Some tests go on as an ordinary user.
  fs.chmodSync(tmp, 0o755);
  const { CI = '', NO_COLOR = '' } = process.env;
  const env = { PATH: `/tmp/bin:${SYSTEM_PATH}`, HOME: '/tmp/home', LANG: 'C.UTF-8', CR_ISOLATED: '1', CI, NO_COLOR };
  const rclone = spawnSync('sh', ['-c', 'command -v rclone'], { encoding: 'utf8' }).stdout.trim();
  try {
    return spawnSync('unshare', [...UNSHARE, 'bash', '-c', ENTER, tmp, REPO, process.execPath, rclone, ...args], {
      ...options,
      env: { ...env, ...options.env },
    });
  } finally {
    removeTree(tmp);
  }
}
