// Every command with its help. The help, the parser and the shell completions are all made from this.
import { AT, type CommandSpec, command, JSON_FLAG } from './command-spec.ts';
import { LIST, SNAPSHOT_COMMANDS } from './snapshot-commands.ts';

export const OVERVIEW = {
  summary:
    "Runs claude, saves each session's temp folder and conversation, and puts them back on resume.\n" +
    "Any arguments but the commands below go to claude untouched. For claude's own help and version, run `cr -p --help` and `cr -v`.\n\n" +
    'A session is an id, the start of one, a title, `latest`, `this` (from inside one), or a pasted path.',
  examples: [
    'cr                      start claude, protected',
    'cr --resume 3f2a        resume a session with its files',
    'cr snapshots            see which sessions ended, failed or were cut off',
    'cr restore --all        bring every temp folder back after a reboot',
    'cr save --all --free    save all, and free the temp space of those not running',
  ],
};

const SETUP_COMMANDS: CommandSpec[] = [
  command({
    usage: 'check',
    summary: 'check that sessions are protected, and say how to fix what is not',
    options: JSON_FLAG,
    examples: ['cr setup check'],
    reportsWarnings: true,
    load: async () => (await import('./commands/setup/check.ts')).check,
  }),
  command({
    usage: 'hooks',
    summary: "protect sessions that do not start through cr, by adding hooks to claude's settings",
    options: { '--remove': 'take the hooks out again', ...JSON_FLAG },
    examples: ['cr setup hooks', 'cr setup hooks --remove'],
    load: async () => (await import('./commands/setup/hooks.ts')).hooks,
  }),
  command({
    usage: 'remote [remote]',
    summary: 'keep a copy of every session on an rclone remote or in a folder',
    options: { '--remove': 'stop using the remote', ...JSON_FLAG },
    examples: ['cr setup remote s3crypt:cr', 'cr setup remote /mnt/backup/cr', 'cr setup remote --remove'],
    load: async () => (await import('./commands/setup/remote.ts')).remoteCommand,
  }),
  command({
    usage: 'shell <shell>',
    summary: 'print the claude alias and completions for bash, zsh, fish or powershell',
    examples: [
      'eval "$(cr setup shell bash)"       in ~/.bashrc, and likewise for zsh',
      'cr setup shell fish | source        in config.fish',
    ],
    load: async () => (await import('./commands/setup/shell.ts')).shell,
  }),
  command({
    usage: 'complete [word...]',
    summary: 'list what can follow these words, for the shell',
    hidden: true,
    load: async () => (await import('./commands/setup/complete.ts')).completeFrom(COMMANDS),
  }),
];

export const COMMANDS: CommandSpec[] = [
  command({
    usage: 'save [session...]',
    summary: "snapshot sessions now; by default, this project's",
    options: {
      '--all': "every project's sessions",
      '--free': 'then check the copies, and remove the temp folders of sessions that are not running',
      '--dry-run': 'with --free: only say what would be removed',
      '-q, --quiet': 'print only problems',
      ...JSON_FLAG,
    },
    examples: [
      'cr save',
      'cr save --all --quiet      in a cron job',
      'cr save --all --free       give the temp space back until a resume',
    ],
    load: async () => (await import('./commands/save.ts')).save,
  }),
  command({
    usage: 'restore [session] [path...]',
    summary: "put a session's missing files and conversation back",
    options: {
      '--all': "every session's temp folder, newest first while there is room",
      '--project <dir>': "with --all: only this project's sessions",
      '--since <time>': 'with --all: only sessions saved since a time such as 12h or yesterday',
      '--state <state>': 'with --all: only sessions that are ended, failed or cut-off',
      '--conversation': 'put back only the conversation',
      ...AT,
      '--to <dir>': 'write into this folder, not the temp folder',
      '--force': 'also replace files that differ, after saving them',
      '--dry-run': 'only say what would be written',
      ...JSON_FLAG,
    },
    examples: [
      'cr restore                 pick a session',
      'cr restore latest',
      'cr restore --all --since 12h',
      "cr restore 3f2a '*.csv' --to ./rescued",
      'cr restore 3f2a verdicts.csv --at "2h ago" --force',
      'cr restore 3f2a --conversation --at 12 --force',
    ],
    load: async () => (await import('./commands/restore.ts')).restoreCommand,
  }),
  command({
    usage: 'snapshots',
    summary: 'list saved sessions, newest first; search, export or prune them',
    examples: [
      'cr snapshots',
      'cr snapshots --project . --since yesterday',
      'cr snapshots --state cut-off --commands',
      'cr snapshots show latest',
      'cr snapshots find verdicts',
    ],
    commands: SNAPSHOT_COMMANDS,
    ...LIST,
  }),
  {
    usage: 'setup',
    summary: 'check the set-up; add hooks, the alias or a remote',
    examples: ['cr setup check', 'cr setup hooks'],
    commands: SETUP_COMMANDS,
  },
];
