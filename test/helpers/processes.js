import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { IS_WINDOWS, PLATFORM } from '../../scripts/sandbox.mjs';

/**
 * The processes of one box: each child's process group, and all that descends from a member. One that starts a group of
 * its own and loses its parent, as cr's host and tmux do, is known by its HOME, which a Mac shows for such programs only.
 */
export class ProcessTree {
  groups = new Set();

  constructor(home) {
    this.home = `HOME=${home}`;
  }

  add(child) {
    this.groups.add(child.pid);
    // The id of a group that has ended can be given to a stranger.
    child.on('exit', () => hasMembers(child.pid) || this.groups.delete(child.pid));
  }

  list() {
    if (IS_WINDOWS) return [...this.groups].map((pid) => ({ pid, command: '' }));
    const all = PLATFORM === 'linux' ? fromProc() : fromPs();
    const ours = new Set(
      all.filter(({ group, environment }) => this.groups.has(group) || environment.includes(this.home)),
    );
    for (const { pid } of ours) for (const other of all) if (other.parent === pid) ours.add(other);
    this.groups = new Set([...ours].map(({ group }) => group).filter((group) => this.isOwnGroup(group, ours)));
    return [...ours].map(({ pid, command }) => ({ pid, command: command() }));
  }

  /** A child that was not detached shares the test's own group. */
  isOwnGroup(group, ours) {
    return this.groups.has(group) || [...ours].some(({ pid }) => pid === group);
  }
}

function hasMembers(group) {
  try {
    return !IS_WINDOWS && process.kill(-group, 0);
  } catch {
    return false;
  }
}

function fromProc() {
  const read = (pid, name) => {
    try {
      return fs.readFileSync(`/proc/${pid}/${name}`, 'utf8');
    } catch {
      return '';
    }
  };
  const pids = fs.readdirSync('/proc').filter((name) => /^\d+$/.test(name));
  return pids.flatMap((pid) => {
    const [state, parent, group] = read(pid, 'stat')
      .replace(/^.*\) /s, '')
      .split(' ');
    if (!state || state === 'Z') return [];
    const command = () => read(pid, 'cmdline').replaceAll('\0', ' ').trim();
    return { pid: +pid, parent: +parent, group: +group, environment: read(pid, 'environ').split('\0'), command };
  });
}

/** With `e`, ps prints each process's environment after its command. */
function fromPs() {
  const flags = ['axeww', '-o', 'pid=,ppid=,pgid=,stat=,command='];
  const lines = execFileSync('ps', flags, { encoding: 'utf8', maxBuffer: 1 << 28 }).split('\n');
  return lines.flatMap((line) => {
    const [pid, parent, group, state, ...words] = line.trim().split(/ +/);
    if (!state || state.startsWith('Z')) return [];
    // The emulation hides what a Mac would.
    const environment = /(^|\/)(node|tmux)\b/.test(words[0]) ? words : [];
    const command = () => words.join(' ').replace(/ [A-Z_]+=.*/, '');
    return { pid: +pid, parent: +parent, group: +group, environment, command };
  });
}
