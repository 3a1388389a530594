import fs from 'node:fs';
import path from 'node:path';
import { bestEffort } from '../base/errors.ts';
import { isObject, type JsonObject, textOf, tryParseObject } from '../base/jsonc.ts';
import { type Check, isCount, isText, isTime, listOf, oneOf, shaped } from '../base/shape.ts';
import type { Launch } from './args.ts';
import { readLines } from './lines.ts';
import { isSlug, slugOfFolder, UUID } from './paths.ts';

/** What is known of the session besides its files. */
export interface SessionMetadata {
  title?: string;
  /** A title of a higher rank replaces one of a lower rank. */
  titleRank?: number;
  project?: string;
  slug?: string;
  /** The project that it began in, once it has moved to another. */
  firstProject?: string;
  /** Other sessions whose folders hold this one's task output. */
  uses?: string[];
  /** The scratchpad that the conversation was last told of. */
  announced?: string;
  /** The name of its file in claude's `plans` folder. */
  plan?: string;
  /** Where the transcript last lay, and its mtime in milliseconds, by which claude's clean-up goes. */
  transcript?: string;
  transcriptTime?: number;
  /** How far the transcript has been read for the above. */
  transcriptBytes?: number;
  /** `open` from a run's first save until it ends in good order. Unset for a session that no run has watched. */
  lastRun?: 'open' | 'ended';
  /** How the last run's claude ended, if cr saw that. */
  exit?: Exit;
  launch?: Launch;
}

/** `signal` is one that killed claude, or that cr was sent and passed on. */
export type Exit = { status: number } | { signal: string };

/** What a run says of itself in a save. */
export type RunFacts = Pick<SessionMetadata, 'lastRun' | 'exit' | 'launch'>;

/** A run replaces all that was known of the one before, but one that does not know its flags keeps the last ones. */
export const withRun = (metadata: SessionMetadata, run: RunFacts | undefined): SessionMetadata =>
  run?.lastRun
    ? { ...metadata, lastRun: run.lastRun, exit: run.exit, launch: run.launch ?? metadata.launch }
    : metadata;

const hasStatus = shaped({ status: isCount });
const hasSignal = shaped({ signal: isText });

const CHECKS: Record<keyof SessionMetadata, Check> = {
  title: isText,
  titleRank: isCount,
  project: isText,
  slug: isSlug,
  firstProject: isText,
  uses: listOf((value) => typeof value === 'string' && /^[0-9a-f-]{36}$/.test(value)),
  announced: isText,
  plan: isSlug,
  transcript: isText,
  transcriptTime: isTime,
  transcriptBytes: isCount,
  lastRun: oneOf('open', 'ended'),
  exit: (value) => hasStatus(value) || hasSignal(value),
  launch: shaped<Launch>({ flags: listOf(isText), omitted: listOf(isText) }),
};

/** Paths are built from a manifest's metadata, so a field that is not sane is left out. A later release's are carried. */
export const metadataOf = (manifest: { about: object } | undefined): SessionMetadata =>
  Object.fromEntries(
    Object.entries(manifest?.about ?? {}).filter(
      ([name, value]) => !Object.hasOwn(CHECKS, name) || CHECKS[name as keyof SessionMetadata](value),
    ),
  );

/** The slug of the temp folder that a conversation used, for a session whose folder was never seen. */
export const slugFromTranscript = ({ announced }: SessionMetadata, transcript: string): string | undefined =>
  slugOfFolder(announced ? path.dirname(announced) : transcript) || undefined;

export const TITLE_RANK = { prompt: 1, generated: 2, chosen: 3 };
const MAX_TITLE = 200;
const TASK_PATH = new RegExp(`(${UUID})(?:/|\\\\\\\\)tasks(?:/|\\\\\\\\)[\\w-]+\\.output`, 'g');

/** Adds what the transcript has gained since `known` was read. A bad transcript costs at most these facts. */
export function readMetadata(transcript: string | undefined, id: string, known: SessionMetadata): SessionMetadata {
  const metadata = { ...known };
  bestEffort(() => {
    if (!transcript) return;
    const { size, mtimeMs } = fs.statSync(transcript);
    const from = known.transcript && size >= (known.transcriptBytes ?? 0) ? known.transcriptBytes : 0;
    Object.assign(metadata, { transcript, transcriptTime: Math.max(0, Math.floor(mtimeMs)) });
    if (from === size) return;
    for (const { bytes, end } of readLines(transcript, from)) {
      if (bytes) learn(metadata, bytes, id);
      metadata.transcriptBytes = end ?? metadata.transcriptBytes;
    }
  });
  return metadata;
}

export const parseRow = (line: Buffer): JsonObject | undefined => tryParseObject(line.toString().trim());

/** The scratchpad that a row tells the model of. */
export function scratchpadIn({ attachment }: JsonObject): string | undefined {
  const snapshot = isObject(attachment) ? attachment.snapshot : undefined;
  return isObject(snapshot) ? textOf(snapshot.scratchpadDirectory) : undefined;
}

/** The blocks of a row's message. Claude's log of its requests repeats messages in rows of another type, at any place. */
export function blocksIn({ type, message }: JsonObject): JsonObject[] {
  if (type !== 'user' && type !== 'assistant') return [];
  if (!isObject(message)) return [];
  return [message.content].flat().map((block) => (isObject(block) ? block : { text: block }));
}

/** The text of each block of a row's message. It is empty for a tool call or an image. */
export const textsIn = (row: JsonObject): string[] => blocksIn(row).map(({ text }) => textOf(text) ?? '');

// Rows can be very long, so each is parsed only if a quick search says that it may have something new.
function learn(metadata: SessionMetadata, line: Buffer, id: string): void {
  if (line.includes('.output')) {
    const others = [...line.toString('latin1').matchAll(TASK_PATH)]
      .map((match) => match[1] as string)
      .filter((other) => other !== id);
    if (others.length > 0) metadata.uses = [...new Set([...(metadata.uses ?? []), ...others])];
  }
  const isWanted =
    (line.length < 4096 && line.includes('Title"')) ||
    (!metadata.title && line.includes('"user"')) ||
    (!metadata.project && line.includes('"cwd"')) ||
    (line.includes('"slug":"') && !line.includes(`"slug":"${metadata.plan}"`)) ||
    line.includes('"scratchpadDirectory"');
  const row = isWanted ? parseRow(line) : undefined;
  if (!row) return;
  metadata.project ??= textOf(row.cwd);
  if (isSlug(row.slug)) metadata.plan = row.slug;
  const announced = scratchpadIn(row);
  if (announced) metadata.announced = announced;
  offerTitle(metadata, row.customTitle, TITLE_RANK.chosen);
  offerTitle(metadata, row.aiTitle, TITLE_RANK.generated);
  if (metadata.title || row.type !== 'user' || row.isMeta) return;
  // Slash commands and reminders are stored as tags.
  const prompt = textsIn(row).find((text) => text && !text.startsWith('<'));
  offerTitle(metadata, prompt, TITLE_RANK.prompt);
}

function offerTitle(metadata: SessionMetadata, value: unknown, rank: number): void {
  const title = textOf(value)?.replace(/\s+/g, ' ').trim().slice(0, MAX_TITLE).toWellFormed();
  if (title && rank >= (metadata.titleRank ?? 0)) Object.assign(metadata, { title, titleRank: rank });
}
