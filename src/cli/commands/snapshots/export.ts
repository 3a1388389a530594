import fs from 'node:fs';
import path from 'node:path';
import { syncFolder } from '../../../base/durable.ts';
import { CrError, UsageError } from '../../../base/errors.ts';
import { lstatIfPresent, PRIVATE_FILE, removeFile, uniqueSuffix, writeAll } from '../../../base/files.ts';
import { count, shortId } from '../../../base/text.ts';
import { formatSize } from '../../../base/units.ts';
import type { Context } from '../../../session/context.ts';
import { conversationOf } from '../../../session/transfer.ts';
import { exportArchive, exportable } from '../../../snapshot/archive/export.ts';
import { totalsOf } from '../../../store/entry.ts';
import { resolveSession } from '../../arguments/session.ts';
import { openSnapshot } from '../../arguments/snapshot.ts';
import {
  exitCodeFor,
  isTerminal,
  nameOmissions,
  omissionsJson,
  print,
  printJson,
  STDOUT,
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
  const sessionStore = resolveSession(context, name);
  const file =
    options.output === '-' ? undefined : path.resolve(options.output ?? `cr-${shortId(sessionStore.id)}.tar.zst`);
  if (!file && (options.json || isTerminal(STDOUT)))
    throw new UsageError('-o - writes the archive to stdout', ['Pipe or redirect it, without --json.']);
  if (file && lstatIfPresent(file))
    throw new CrError(`${file} already exists`, ['Remove it, or name another file with -o.']);
  if (file && !fs.existsSync(path.dirname(file)))
    throw new CrError(`the folder ${path.dirname(file)} does not exist`, ['Create it, or name another file with -o.']);
  const { history, manifest, tree, problems } = await openSnapshot(sessionStore, options.at);
  const extras = options.withTranscript ? await conversationOf(context, sessionStore.id) : [];
  const { entries, skipped } = await exportable(history, tree);
  for (const skip of manifest.skipped) skipped.push({ ...skip, reason: `its last save left it out: ${skip.reason}` });

  const archive = exportArchive(history, manifest, entries, extras, progress('Exporting'));
  if (file) await writeWhole(file, archive);
  else for await (const frame of archive) write(STDOUT, frame);

  const { files, bytes } = totalsOf(entries);
  const transcript = extras.length > 0;
  if (options.json)
    printJson({
      id: sessionStore.id,
      snapshot: manifest.number,
      file,
      files,
      bytes,
      transcript,
      skipped: omissionsJson(skipped),
    });
  else if (file)
    print(
      `Exported ${count(files, 'file')} (${formatSize(bytes)})${transcript ? ' and the conversation' : ''} to ${file}`,
    );
  nameOmissions('not exported', skipped);
  return exitCodeFor(skipped, problems);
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
    fs.renameSync(temp, file);
    syncFolder(path.dirname(file));
  } finally {
    removeFile(temp);
  }
}
