// The rows of the command table under `cr snapshots`.
import { AT, type CommandSpec, command, JSON_FLAG, PROJECT, SINCE, STATE } from './command-spec.ts';

const YES = { '-y, --yes': 'do not ask first' };

export const LIST = {
  options: {
    ...PROJECT,
    ...SINCE,
    ...STATE,
    '--commands': 'print for each a shell line that resumes it',
    '--remote': 'list what the remote has instead',
    ...JSON_FLAG,
  },
  load: async () => (await import('./commands/snapshots/list.ts')).list,
};

export const SNAPSHOT_COMMANDS: CommandSpec[] = [
  command({
    usage: 'list',
    summary: 'list saved sessions, as plain `cr snapshots` does',
    examples: ['cr snapshots list'],
    ...LIST,
  }),
  command({
    usage: 'show <session>',
    summary: 'sum up a session: how it ended, its last reply, its files, how to resume it',
    options: JSON_FLAG,
    examples: ['cr snapshots show latest', 'cr snapshots show 3f2a'],
    load: async () => (await import('./commands/snapshots/show.ts')).show,
  }),
  command({
    usage: 'log <session> [path]',
    summary: "list a session's snapshots and what each changed, or one file's versions",
    options: JSON_FLAG,
    examples: ['cr snapshots log latest', 'cr snapshots log 3f2a verdicts.csv'],
    load: async () => (await import('./commands/snapshots/log.ts')).log,
  }),
  command({
    usage: 'ls <session> [path...]',
    summary: 'list the files in a snapshot',
    options: { ...AT, '--depth <n>': 'go only this many levels down, and sum up what is deeper', ...JSON_FLAG },
    examples: ['cr snapshots ls latest --depth 2', "cr snapshots ls 3f2a '*.csv' --at yesterday"],
    load: async () => (await import('./commands/snapshots/ls.ts')).ls,
  }),
  command({
    usage: 'path <session>',
    summary: "print the session's live folder",
    options: JSON_FLAG,
    examples: ['cd "$(cr snapshots path latest)"'],
    load: async () => (await import('./commands/snapshots/path.ts')).path,
  }),
  command({
    usage: 'cat <session> [path]',
    summary: "print a saved file's exact bytes",
    options: AT,
    examples: ['cr snapshots cat latest verdicts.csv', 'cr snapshots cat 3f2a run.log --at "2h ago" | tail'],
    load: async () => (await import('./commands/snapshots/cat.ts')).cat,
  }),
  command({
    usage: 'cp <session> <path...>',
    operands: '<session> <path...> <dest>',
    summary: 'copy saved files or folders to a place of your own, as cp does',
    options: { ...AT, '--force': 'overwrite files that differ, after saving them', ...JSON_FLAG },
    examples: [
      'cr snapshots cp latest results.csv data/x.csv',
      "cr snapshots cp 3f2a '*.png' report/ ~/Desktop",
      'cr snapshots cp 3f2a run.log . --at "2h ago"',
    ],
    load: async () => (await import('./commands/snapshots/cp.ts')).cp,
  }),
  command({
    usage: 'diff <session> [from] [to]',
    summary: 'compare two snapshots, or one with the live folder',
    options: { '--patch': 'show the changed lines of text files', ...JSON_FLAG },
    examples: [
      'cr snapshots diff latest      the newest snapshot against the live folder',
      'cr snapshots diff latest 3 5 --patch',
    ],
    load: async () => (await import('./commands/snapshots/diff.ts')).diff,
  }),
  command({
    usage: 'find [glob]',
    summary: 'search all sessions and their history for a file, or for what was said',
    options: {
      '--grep <text>': 'only files that contain this exact text, each with its first such line',
      '--conversations': 'with --grep: search prompts and replies, not files',
      '-i, --ignore-case': 'let the text match in any letter case',
      ...PROJECT,
      ...JSON_FLAG,
    },
    examples: [
      'cr snapshots find verdicts',
      "cr snapshots find '*.py' --grep 'def score'",
      'cr snapshots find --grep timeout -i --project .',
      'cr snapshots find --conversations --grep tariff',
    ],
    load: async () => (await import('./commands/snapshots/find.ts')).find,
  }),
  command({
    usage: 'push [session...]',
    summary: 'send sessions to the remote; by default, all with new work',
    options: {
      '--all': 'also list the remote, and send again what it has lost',
      '--force': "where both sides changed, make this machine's the newest",
      ...JSON_FLAG,
    },
    examples: ['cr snapshots push', 'cr snapshots push latest', 'cr snapshots push 3f2a --force'],
    load: async () => (await import('./commands/snapshots/push.ts')).pushCommand,
  }),
  command({
    usage: 'pull [session...]',
    summary: 'fetch sessions from the remote',
    options: {
      '--all': 'every session that the remote has',
      '--force': "where both sides changed, take the remote's; this machine's stays in history",
      ...JSON_FLAG,
    },
    examples: ['cr snapshots pull 3f2a9c1e', 'cr snapshots pull --all'],
    load: async () => (await import('./commands/snapshots/pull.ts')).pullCommand,
  }),
  command({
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
  }),
  command({
    usage: 'import <file>',
    summary: 'add an exported session to the store (- reads stdin)',
    options: { '--project <dir>': 'the project that it belongs to here (default: this directory)', ...JSON_FLAG },
    examples: ['cd ~/work/app && cr snapshots import night.tar.zst'],
    load: async () => (await import('./commands/snapshots/import.ts')).importCommand,
  }),
  command({
    usage: 'salvage [session...]',
    summary: 'rebuild lost files from the writes and edits in transcripts',
    options: { '--all': "every project's sessions, not only this one's", ...JSON_FLAG },
    examples: ['cr snapshots salvage', 'cr snapshots salvage --all'],
    load: async () => (await import('./commands/snapshots/salvage.ts')).salvage,
  }),
  command({
    usage: 'verify [session...]',
    summary: 'read and check everything that is stored',
    options: { '--remote': 'check the copies on the remote instead', ...JSON_FLAG },
    examples: ['cr snapshots verify', 'cr snapshots verify --remote'],
    load: async () => (await import('./commands/snapshots/verify.ts')).verifyCommand,
  }),
  command({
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
  }),
  command({
    usage: 'forget <session> [path...]',
    summary: 'erase a session, its conversation, or some paths from all its snapshots',
    options: {
      '--conversation': 'erase the conversation, and keep the files',
      '--everywhere': "also erase every other machine's copy on the remote",
      ...YES,
      ...JSON_FLAG,
    },
    examples: [
      'cr snapshots forget 3f2a',
      'cr snapshots forget 3f2a scratchpad/token.txt --yes',
      'cr snapshots forget 3f2a --conversation',
      'cr snapshots forget 3f2a --everywhere',
    ],
    load: async () => (await import('./commands/snapshots/forget.ts')).forget,
  }),
];
