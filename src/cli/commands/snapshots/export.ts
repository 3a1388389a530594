import fs from 'node:fs';
import path from 'node:path';
import { syncFolder } from '../../../base/durable.ts';
import { CrError, UsageError } from '../../../base/errors.ts';
import { lstatIfPresent, PRIVATE_FILE, removeFile, rename, uniqueSuffix, writeAll } from '../../../base/files.ts';
import { count, shortId } from '../../../base/text.ts';
import { formatSize } from '../../../base/units.ts';
import { listTranscripts } from '../../../claude/transcripts.ts';
import type { Context } from '../../../session/context.ts';
import { conversationState } from '../../../session/conversation/conversation.ts';
import { findSession, UnknownSessionError, withTitle } from '../../../session/lookup.ts';
import { asOmission, planExport } from '../../../session/transfer/export.ts';
import { exportArchive } from '../../../snapshot/archive/export.ts';
import { totalsOf } from '../../../store/entry.ts';
import { History } from '../../../store/history.ts';
import type { SessionStore } from '../../../store/session-store.ts';
import { openSnapshot } from '../../arguments/snapshot.ts';
import {
  exitCodeFor,
  isTerminal,
  nameOmissions,
  omissionsJson,
  print,
  printJson,
  STDOUT,
  say,
  write,
} from '../../output.ts';
import { progress } from '../../progress.ts';

interface Options {
  output?: string;
  withTranscript?: boolean;
  at?: string;
  json?: boolean;
}

export async function exportCommand(context: Context, options: Options, name: string): Promise<number> {
  const sessionStore = options.withTranscript ? withConversations(context, name) : findSession(context, name);
  const id = shortId(sessionStore.id);
  const file = options.output === '-' ? undefined : path.resolve(options.output ?? `cr-${id}.tar.zst`);
  if (!file && (options.json || isTerminal(STDOUT)))
    throw new UsageError('-o - writes the archive to stdout', ['Pipe or redirect it, without --json.']);
  if (file && lstatIfPresent(file))
    throw new CrError(`${file} already exists`, ['Remove it, or name another file with -o.']);
  if (file && !fs.existsSync(path.dirname(file)))
    throw new CrError(`the folder ${path.dirname(file)} does not exist`, ['Create it, or name another file with -o.']);
  const isUnsaved = options.withTranscript && !sessionStore.exists() && options.at === undefined;
  const opened = isUnsaved
    ? { history: new History(sessionStore), manifest: undefined, tree: [], problems: [] }
    : await openSnapshot(sessionStore, options.at);
  const { history, manifest, problems } = opened;
  const contents = await planExport(context, opened, options.withTranscript);
  const { entries, extras } = contents;
  const skipped = [...contents.skipped, ...contents.pending.map(asOmission)];
  const { files, bytes } = totalsOf(entries);
  const transcript = extras.length > 0;
  const leavesConversation = !transcript && conversationState(context, sessionStore.id, manifest) !== 'none';
  if (leavesConversation && entries.length === 0)
    throw new CrError(`session ${id} has a conversation, and no files`, [
      '--with-transcript exports the conversation.',
    ]);

  const archive = exportArchive(history, contents, progress('Exporting'));
  if (file) await writeWhole(file, archive);
  else for await (const frame of archive) write(STDOUT, frame);

  if (options.json)
    printJson({
      id: sessionStore.id,
      snapshot: manifest?.number,
      file,
      files,
      bytes,
      transcript,
      skipped: omissionsJson(skipped),
    });
  else if (file)
    print(
      `Exported ${count(files, 'file')} (${formatSize(bytes)})${transcript ? ' and the conversation' : ''} of ${withTitle(sessionStore)} to ${file}`,
    );
  if (leavesConversation && file && !options.json)
    say('The conversation was left out; --with-transcript adds it, so that the session can be resumed.');
  nameOmissions('not exported', skipped);
  return exitCodeFor(skipped, problems);
}

/** A saved session, or else a conversation that was never saved. */
function withConversations(context: Context, name: string): SessionStore {
  try {
    return findSession(context, name);
  } catch (error) {
    if (!(error instanceof UnknownSessionError)) throw error;
    const unsaved = new Map(listTranscripts(context.configDir).map(({ id, mtime }) => [id, mtime]));
    return findSession(context, name, { unsaved });
  }
}

async function writeWhole(file: string, content: AsyncIterable<Buffer>): Promise<void> {
  const temp = `${file}.${uniqueSuffix()}.tmp`;
  const fd = fs.openSync(temp, 'wx', PRIVATE_FILE.mode);
  try {
    try {
      for await (const data of content) writeAll(fd, data);
      fs.fsyncSync(fd);
    } finally {
      fs.closeSync(fd);
    }
    rename(temp, file);
    syncFolder(path.dirname(file));
  } finally {
    removeFile(temp);
  }
}
