// Every command with its help. The help, the parser and the shell completions are all made from this.
import type { Context } from '../session/context.ts';

export interface CommandSpec {
  usage: string;
  summary: string;
  options?: Record<string, string>;
  examples?: string[];
  commands?: CommandSpec[];
  hidden?: boolean;
  reportsWarnings?: boolean;
  load?: () => Promise<(context: Context, options: never, ...args: never[]) => Promise<number>>;
}

const JSON_FLAG = { '--json': 'print the result as JSON' };
const AT = { '--at <n|time>': 'a snapshot number, or a time such as 10m, yesterday or "2026-09-19 20:00"' };
const YES = { '-y, --yes': 'do not ask first' };

export const OVERVIEW = {
  summary:
    "Runs claude, saves each session's temp folder, and puts it back on resume.\n" +
    "Any arguments but the commands below go to claude untouched. For claude's own help and version, run `cr -p --help` and `cr -v`.\n\n" +
    'A session is an id, the start of one, a title, `latest`, or a pasted path.',
  examples: [
    'cr                      start claude, protected',
    'cr --resume <id>        resume a session with its files',
    'cr save --all           save the sessions that are in the temp folder now',
    'cr restore latest       bring the last session back after a reboot',
  ],
};

const LIST = {
  options: { '--project <dir>': "only this project's sessions", ...JSON_FLAG },
  load: async () => (await import('./commands/snapshots/list.ts')).list,
};

const SNAPSHOT_COMMANDS: CommandSpec[] = [
  {
    usage: 'list',
    summary: 'list saved sessions, as plain `cr snapshots` does',
    examples: ['cr snapshots list'],
    ...LIST,
  },
  {
    usage: 'log <session>',
    summary: "list a session's snapshots and what each changed",
    options: JSON_FLAG,
    examples: ['cr snapshots log latest'],
    load: async () => (await import('./commands/snapshots/log.ts')).log,
  },
  {
    usage: 'ls <session> [path...]',
    summary: 'list the files in a snapshot',
    options: { ...AT, ...JSON_FLAG },
    examples: ['cr snapshots ls latest', "cr snapshots ls 3f2a '*.csv' --at yesterday"],
    load: async () => (await import('./commands/snapshots/ls.ts')).ls,
  },
  {
    usage: 'path <session>',
    summary: "print the session's live folder",
    options: JSON_FLAG,
    examples: ['cd "$(cr snapshots path latest)"'],
    load: async () => (await import('./commands/snapshots/path.ts')).path,
  },
  {
    usage: 'cat <session> [path]',
    summary: "print a saved file's exact bytes",
    options: AT,
    examples: ['cr snapshots cat latest verdicts.csv', 'cr snapshots cat 3f2a run.log --at "2h ago" | tail'],
    load: async () => (await import('./commands/snapshots/cat.ts')).cat,
  },
  {
    usage: 'diff <session> [from] [to]',
    summary: 'compare two snapshots, or one with the live folder',
    options: { '--patch': 'show the changed lines of text files', ...JSON_FLAG },
    examples: [
      'cr snapshots diff latest            the newest snapshot against the live folder',
      'cr snapshots diff latest 3 5 --patch',
    ],
    load: async () => (await import('./commands/snapshots/diff.ts')).diff,
  },
  {
    usage: 'find [glob]',
    summary: 'search all sessions and their history for a file',
    options: { '--grep <text>': 'only files that contain this exact text', ...JSON_FLAG },
    examples: ['cr snapshots find verdicts', "cr snapshots find '*.py' --grep 'def score'"],
    load: async () => (await import('./commands/snapshots/find.ts')).find,
  },
  {
    usage: 'export <session>',
    summary: 'write a snapshot as a .tar.zst',
    options: {
      '-o, --output <file>': 'where to write it, or - for stdout (default: cr-<id>.tar.zst)',
      '--with-transcript': 'add the conversation, so that it can be resumed elsewhere',
      ...AT,
      ...JSON_FLAG,
    },
    examples: ['cr snapshots export latest --with-transcript -o night.tar.zst'],
    load: async () => (await import('./commands/snapshots/export.ts')).exportCommand,
  },
  {
    usage: 'import <file>',
    summary: 'add an exported session to the store (- reads stdin)',
    options: { '--project <dir>': 'the project that it belongs to here (default: this directory)', ...JSON_FLAG },
    examples: ['cd ~/work/app && cr snapshots import night.tar.zst'],
    load: async () => (await import('./commands/snapshots/import.ts')).importCommand,
  },
  {
    usage: 'salvage [session...]',
    summary: 'rebuild lost files from the Write and Edit calls in transcripts',
    options: { '--all': "every project's sessions, not only this one's", ...JSON_FLAG },
    examples: ['cr snapshots salvage', 'cr snapshots salvage --all'],
    load: async () => (await import('./commands/snapshots/salvage.ts')).salvage,
  },
  {
    usage: 'verify [session...]',
    summary: 'read and check everything that is stored',
    options: JSON_FLAG,
    examples: ['cr snapshots verify'],
    load: async () => (await import('./commands/snapshots/verify.ts')).verifyCommand,
  },
  {
    usage: 'prune',
    summary: 'thin old snapshots and reclaim space',
    options: {
      '--older-than <age>': 'also remove all snapshots, and whole sessions, older than this',
      '--damaged': 'also remove snapshots that cannot be read',
      '--dry-run': 'only say what would go',
      ...YES,
      ...JSON_FLAG,
    },
    examples: ['cr snapshots prune', 'cr snapshots prune --older-than 90d --dry-run'],
    load: async () => (await import('./commands/snapshots/prune.ts')).pruneCommand,
  },
  {
    usage: 'forget <session> [path...]',
    summary: 'erase a session, or some paths from all its snapshots',
    options: { ...YES, ...JSON_FLAG },
    examples: ['cr snapshots forget 3f2a', 'cr snapshots forget 3f2a scratchpad/token.txt --yes'],
    load: async () => (await import('./commands/snapshots/forget.ts')).forget,
  },
];

const SETUP_COMMANDS: CommandSpec[] = [
  {
    usage: 'check',
    summary: 'check that sessions are protected, and say how to fix what is not',
    options: JSON_FLAG,
    examples: ['cr setup check'],
    reportsWarnings: true,
    load: async () => (await import('./commands/setup/check.ts')).check,
  },
  {
    usage: 'hooks',
    summary: "protect sessions that do not start through cr, by adding hooks to claude's settings",
    options: { '--remove': 'take the hooks out again', ...JSON_FLAG },
    examples: ['cr setup hooks', 'cr setup hooks --remove'],
    load: async () => (await import('./commands/setup/hooks.ts')).hooks,
  },
  {
    usage: 'shell <shell>',
    summary: 'print the claude alias and completions for bash, zsh, fish or powershell',
    examples: [
      'eval "$(cr setup shell bash)"       in ~/.bashrc, and likewise for zsh',
      'cr setup shell fish | source        in config.fish',
    ],
    load: async () => (await import('./commands/setup/shell.ts')).shell,
  },
  {
    usage: 'complete [word...]',
    summary: 'list what can follow these words, for the shell',
    hidden: true,
    load: async () => (await import('./commands/setup/complete.ts')).completeFrom(COMMANDS),
  },
  {
    usage: 'watch <run>',
    summary: 'run the checkpoint loop for a claude that has no wrapper',
    hidden: true,
    load: async () => (await import('../run/watcher.ts')).watch,
  },
];

export const COMMANDS: CommandSpec[] = [
  {
    usage: 'save [session...]',
    summary: "snapshot sessions now; by default, this project's",
    options: { '--all': "every project's sessions", '-q, --quiet': 'print only problems', ...JSON_FLAG },
    examples: ['cr save', 'cr save --all --quiet      in a cron job'],
    load: async () => (await import('./commands/save.ts')).save,
  },
  {
    usage: 'restore [session] [path...]',
    summary: "put a session's missing files back",
    options: {
      ...AT,
      '--to <dir>': 'write into this folder, not the temp folder',
      '--force': 'also replace files that differ, after saving them',
      '--dry-run': 'only say what would be written',
      ...JSON_FLAG,
    },
    examples: [
      'cr restore                 pick a session',
      'cr restore latest',
      "cr restore 3f2a '*.csv' --to ./rescued",
      'cr restore 3f2a verdicts.csv --at "2h ago" --force',
    ],
    load: async () => (await import('./commands/restore.ts')).restoreCommand,
  },
  {
    usage: 'snapshots',
    summary: 'list saved sessions, newest first; search, export or prune them',
    examples: ['cr snapshots', 'cr snapshots --project .', 'cr snapshots find verdicts'],
    commands: SNAPSHOT_COMMANDS,
    ...LIST,
  },
  {
    usage: 'setup',
    summary: 'check the set-up; add hooks, the alias and completions',
    examples: ['cr setup check', 'cr setup hooks'],
    commands: SETUP_COMMANDS,
  },
];
