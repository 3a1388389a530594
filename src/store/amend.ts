import { Draft, type DraftOptions, type Fields, retryIfOvertaken } from './draft.ts';
import type { Entry } from './entry.ts';
import { History } from './history.ts';
import { type Manifest, readHead } from './manifest.ts';
import type { SessionStore } from './session-store.ts';

export interface Base {
  draft: Draft;
  history: History;
  manifest: Manifest | undefined;
  entries: Entry[];
}

/** Commits a snapshot that is an edit of the newest one. `edit` may run again, and returns nothing to commit nothing. */
export function amend(
  sessionStore: SessionStore,
  options: DraftOptions,
  edit: (base: Base) => Promise<{ entries: Entry[]; fields: Fields } | undefined>,
): Promise<Manifest | undefined> {
  return retryIfOvertaken(async () => {
    const history = new History(sessionStore);
    const head = readHead(sessionStore);
    const entries = (await history.listing(head.manifest)).entries.filter((entry) => entry.state !== 'displaced');
    // Only a save looks into damage, so until one has, nothing stored is relied on.
    const reuse = options.reuse !== false && sessionStore.damage() === undefined;
    const draft = new Draft(history, head, entries, { minFreeSpace: options.minFreeSpace, reuse });
    try {
      const edited = await edit({ draft, history, manifest: head.manifest, entries });
      return edited && (await draft.commit(edited.entries, edited.fields));
    } finally {
      draft.abandon();
    }
  });
}

export const withPin = (manifest: Manifest | undefined, number = manifest?.number): number[] =>
  [...new Set([...(manifest?.pinned ?? []), number])].filter((pin) => pin !== undefined);
