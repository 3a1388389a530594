// The one place where a typed SESSION, which may be a pasted path, and its PATHs are read.

import path from 'node:path';
import { clock } from '../../base/clock.ts';
import { CrError, UsageError } from '../../base/errors.ts';
import { realPath } from '../../base/files.ts';
import { isAtOrUnder } from '../../base/names.ts';
import { shortId, shownWord } from '../../base/text.ts';
import { tidy } from '../../base/units.ts';
import { idInPath, SCRATCHPAD, slugOf } from '../../claude/paths.ts';
import type { Context } from '../../session/context.ts';
import { useOfSession } from '../../session/erase/in-use.ts';
import { findSession, type Lookup, ownSession, type SessionFilter, withTitle } from '../../session/lookup.ts';
import type { SessionStore } from '../../store/session-store.ts';
import type { Exactness } from './paths.ts';
import { parseWhen } from './time.ts';

export interface Target {
  sessionStore: SessionStore;
  /** Inside the session's folder. None means the whole session. */
  paths: string[];
  exactnessOf(path: string): Exactness;
}

interface Reading extends Lookup {
  /** The command erases or overwrites, so a pasted path means that path and nothing around it. */
  isErasing?: boolean;
}

export function resolveTarget(context: Context, typed: string, typedPaths: string[], reading: Reading = {}): Target {
  const { isErasing } = reading;
  const sessionStore = findSession(context, typed, reading);
  const { id } = sessionStore;
  const [pasted, ...others] = [typed.trim(), ...typedPaths].map(splitPasted);
  // Only its start tells `ID/a` from `scratchpad/ID/a`, a path that happens to hold an id.
  const pastedPaths = others.map((other) => (other?.isAbsolute || other?.isAtStart ? other : undefined));
  const stray =
    isErasing &&
    [pasted, ...pastedPaths].find((one) => one && (one.id !== id || one.inside === undefined || !one.isInTemp));
  if (stray)
    throw new UsageError(`${stray.text} is not in the temp folder of session ${shortId(id)}`, [
      `Nothing was changed. To name the whole session, give ${shortId(id)} alone.`,
    ]);

  const paths = typedPaths.map((text, i) => pastedPaths[i]?.inside ?? text.replace(/^(\.\/)+|\/+$/g, ''));
  const inside = pasted?.id === id ? pasted.inside : undefined;
  const literal = [inside, ...pastedPaths.map((other) => other?.inside)];
  const exactnessOf = (one: string): Exactness => (!isErasing ? 'loose' : literal.includes(one) ? 'literal' : 'strict');
  // People paste the scratchpad's path to mean the session.
  const isScratchpad = inside?.toLowerCase() === SCRATCHPAD;
  if (!inside || (!isErasing && isScratchpad)) return { sessionStore, paths, exactnessOf };
  // A shell turns `folder/*` into several pasted paths. Beside any other PATH, the first only names the session.
  const isOneOfThem = pastedPaths.every((other) => other?.inside && !isAtOrUnder(other.inside, inside));
  if (isErasing && !isOneOfThem && !isScratchpad)
    throw new UsageError(`${shownWord(typed)} could name the session, or be one of the paths`, [
      `Nothing was changed. Give ${shortId(id)} first, and then every path.`,
    ]);
  return { sessionStore, paths: isOneOfThem ? [inside, ...paths] : paths, exactnessOf };
}

/** A slug, by itself or in a temp root. Claude names other folders after a session too. */
const ABOVE_TEMP_FOLDER = /(^|(^|\/)claude(-\d+)?\/)((-|[a-z]--)[^/]*|[0-9a-f]{16})\/$/i;

/** `inside` is the path in the session's folder: '' for the folder itself, and unset for a file beside it. */
function splitPasted(text: string) {
  const id = idInPath(`/${text}`);
  if (!id) return undefined;
  const [before = '', after = ''] = text.split(new RegExp(`${id}(?=[\\\\/.]|$)(.*)`, 'is'));
  const slashed = after.startsWith('\\') ? after.replaceAll('\\', '/') : after;
  const inside = /^(\/|$)/.test(slashed) ? path.posix.normalize(`.${slashed}`).replace(/^\.\/?$|\/$/, '') : undefined;
  const isAtStart = /^(\.\/)*$/.test(before);
  const isInTemp = isAtStart || ABOVE_TEMP_FOLDER.test(path.posix.normalize(before.replaceAll('\\', '/')));
  return { text, id, inside, isAbsolute: /^(\/|[a-z]:)/i.test(text), isAtStart, isInTemp };
}

/** For a command that removes a session's files, and cannot remove only some. */
export function resolveWholeSession(context: Context, typed: string, lookup: Lookup): SessionStore {
  const { sessionStore, paths } = resolveTarget(context, typed, [], { ...lookup, isErasing: true });
  if (paths.length === 0) return sessionStore;
  throw new UsageError(`${shownWord(typed)} is only a part of a session`, [
    `Nothing was changed. To name the whole session, give ${shortId(sessionStore.id)} alone.`,
  ]);
}

/** An agent that says `latest` means its own session, but another that runs beside it may have saved last. */
export function rejectAnotherAgent(context: Context, typed: string, sessionStore: SessionStore): void {
  const own = tidy(typed) === 'latest' && ownSession(context);
  if (!own || own === sessionStore.id || !useOfSession(context, sessionStore.id)) return;
  throw new CrError(`"latest" is another session that is running, ${withTitle(sessionStore)}`, [
    `Nothing was changed. Say \`this\` for your own session, or ${shortId(sessionStore.id)} for that one.`,
  ]);
}

export function rejectAllWithNames(all: boolean | undefined, names: string[]): void {
  if (all && names.length > 0) throw new UsageError('give sessions or --all, not both');
}

/** Refuses the first of the named flags that was given, since it would be ignored. */
export function rejectFlags(options: object, flags: string[], reason: string): void {
  const given = Object.keys(options).map((name) => `--${name.replace(/[A-Z]/g, '-$&').toLowerCase()}`);
  const flag = flags.find((name) => given.includes(name));
  if (flag) throw new UsageError(`${flag} ${reason}`);
}

export function sessionFilter({ project, since }: { project?: string; since?: string }): SessionFilter {
  if (project === '') throw new UsageError('--project needs a folder');
  return {
    slug: project && slugOf(realPath(path.resolve(project))),
    since: since === undefined ? undefined : parseWhen(since, new Date(clock.now()), 'first'),
  };
}
