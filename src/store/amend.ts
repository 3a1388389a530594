import { Draft, type DraftOptions, type Fields, retryIfOvertaken } from './draft.ts';
import type { Entry } from './entry.ts';
import { History } from './history.ts';
import { type Manifest, readHead } from './manifest.ts';
import { hasAllPacks } from './packs/inventory.ts';
import { finishPublishing } from './publish.ts';
import type { SessionStore } from './session-store.ts';

export interface Base {
  draft: Draft;
  history: History;
  manifest: Manifest | undefined;
  entries: Entry[];
  /** The newest snapshot is damaged, and an older one stands in. An edit that brings nothing new must not make that final. */
  isDamaged: boolean;
}

/**
 * Commits a snapshot that is an edit of the newest one. `edit` may run again, and returns nothing to commit nothing.
 * `reuse: false` stores every chunk afresh, for when the original is about to be destroyed.
 */
export function amend(
  sessionStore: SessionStore,
  options: Pick<DraftOptions, 'minFreeSpace'> & { reuse?: boolean },
  edit: (base: Base) => Promise<{ entries: Entry[]; fields: Fields } | undefined>,
): Promise<Manifest | undefined> {
  return retryIfOvertaken(async () => {
    const history = new History(sessionStore);
    const head = readHead(sessionStore);
    finishPublishing(sessionStore, head.manifest?.number);
    const { entries: all, problems } = await history.listing(head.manifest, 'all');
    const entries = all.filter((entry) => entry.state !== 'displaced');
    const isDamaged = head.problems.length + problems.length > 0;
    const draft = new Draft(history, head, options);
    // Only a save looks into damage, so until one has, nothing stored is relied on.
    const isSound = sessionStore.damage() === undefined && hasAllPacks(sessionStore, head.manifest);
    if (options.reuse !== false && isSound) draft.mayReuse(entries);
    try {
      const edited = await edit({ draft, history, manifest: head.manifest, entries, isDamaged });
      return edited && (await draft.commit(edited.entries, edited.fields));
    } finally {
      draft.abandon();
    }
  });
}

/** Commits a snapshot that differs from the newest only by its number, and by what that one displaced. */
export const addUnchanged = (sessionStore: SessionStore, options: Pick<DraftOptions, 'minFreeSpace'>) =>
  amend(sessionStore, options, async ({ entries, isDamaged }) =>
    isDamaged ? undefined : { entries, fields: { cause: 'pull', saved: 'nothing' } },
  );

export const withPin = (manifest: Manifest | undefined, number = manifest?.number): number[] =>
  [...new Set([...(manifest?.pinned ?? []), number])].filter((pin) => pin !== undefined);
