// Searches what was said in a conversation, as it streams past.

import fs from 'node:fs';
import { readLines } from '../../claude/lines.ts';
import { parseRow } from '../../claude/metadata.ts';
import { type Remark, remarkIn } from '../../claude/said.ts';
import { findTranscript } from '../../claude/transcripts.ts';
import { lineAround, textTest } from '../../snapshot/browse/grep.ts';
import type { Context } from '../context.ts';
import { firstIn, firstInSaved, savedTranscript } from './transcript.ts';

export interface Mention {
  by: Remark['by'];
  line: string;
  time: number | undefined;
}

export type MentionTest = (row: Buffer) => Mention | undefined;

export function mentionTest(text: string, ignoresCase = false): MentionTest {
  const asText = textTest(text, ignoresCase);
  const asJson = textTest(JSON.stringify(text).slice(1, -1), ignoresCase);
  // Parsing is most of the cost. A tool that rewrites a row may turn all but the plainest characters into escapes.
  const isPlain = /^[\w .,-]*$/.test(text);
  const mayMatch = (row: Buffer): boolean => asJson.indexIn(row) >= 0 || (!isPlain && row.includes('\\u'));
  return (bytes) => {
    const row = mayMatch(bytes) ? parseRow(bytes) : undefined;
    const remark = row && remarkIn(row);
    if (!remark) return undefined;
    const said = Buffer.from(remark.text);
    const at = asText.indexIn(said);
    if (at < 0) return undefined;
    const line = lineAround(said, at, asText.mostBytes) ?? text;
    return { by: remark.by, line, time: Date.parse(String(row.timestamp)) || undefined };
  };
}

/** The first in the live transcript, or else in a saved one that has more. */
export async function firstMention(
  context: Context,
  id: string,
  test: MentionTest,
  problems: string[],
): Promise<Mention | undefined> {
  const live = findTranscript(context.configDir, id);
  const mention = live && firstIn(readLines(live), test);
  if (mention) return mention;
  const saved = await savedTranscript(context, id, problems);
  const liveBytes = live ? fs.statSync(live).size : 0;
  return saved && saved.entry.size > liveBytes ? firstInSaved(saved, test) : undefined;
}
