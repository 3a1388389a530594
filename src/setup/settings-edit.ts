// Adds and removes cr's hooks by splicing text, so that every other byte of the user's settings stays as it is.

import { findNodeAtLocation, getNodeValue, type Node, parseTree } from 'jsonc-parser';
import { CrError } from '../base/errors.ts';
import { commaAfter } from '../base/jsonc-edit.ts';
import { callsIn, type HookCall, type HookGroup } from '../claude/hooks.ts';
import { callsCr } from '../run/hooks/command.ts';

export function withHooks(text: string, groups: Record<string, HookGroup>): string {
  const wanted = Object.values(groups).flatMap(({ hooks }) => hooks);
  if (commandsOf(ourHandlers(text).map(getNodeValue)) === commandsOf(wanted)) return text;
  let edited = withoutHooks(text);
  for (const [event, group] of Object.entries(groups)) {
    const root = rootOf(edited);
    const hooks = findNodeAtLocation(root, ['hooks']);
    const list = hooks && findNodeAtLocation(hooks, [event]);
    if ((hooks && hooks.type !== 'object') || (list && list.type !== 'array')) {
      throw new CrError(`"hooks" must be an object, and "hooks.${event}" a list`);
    }
    if (list) edited = insertFirst(edited, list, '', group);
    else
      edited = hooks
        ? insertFirst(edited, hooks, `"${event}": `, [group])
        : insertFirst(edited, root, '"hooks": ', { [event]: [group] });
  }
  // With a key given twice, the splice goes into the first and claude reads the last.
  if (callsIn(JSON.parse(edited)).filter(callsCr).length !== wanted.length)
    throw new CrError('a key in or above "hooks" is there twice');
  return edited;
}

export function withoutHooks(text: string): string {
  let [node] = ourHandlers(text);
  if (!node) return text;
  // A group, an event or "hooks" itself goes too if nothing else is in it.
  const holdsOnly = (container: Node): boolean => container.children?.length === 1;
  const group = node.parent?.parent?.parent as Node;
  if (holdsOnly(node.parent as Node)) node = group;
  while (node.parent?.parent && node.offset <= group.offset && holdsOnly(node.parent)) node = node.parent.parent;
  return withoutHooks(remove(text, node));
}

const commandsOf = (calls: HookCall[]): string =>
  JSON.stringify(calls.map(({ command, args }) => [command, args]).sort());

const ourHandlers = (text: string): Node[] =>
  (findNodeAtLocation(rootOf(text), ['hooks'])?.children ?? [])
    .flatMap((event) => event.children?.[1]?.children ?? [])
    .flatMap((group) => findNodeAtLocation(group, ['hooks'])?.children ?? [])
    .filter((handler) => handler.type === 'object' && callsCr(getNodeValue(handler)));

const rootOf = (text: string): Node => parseTree(text) as Node;

function insertFirst(text: string, container: Node, key: string, value: unknown): string {
  const newline = text.includes('\r\n') ? '\r\n' : '\n';
  const step = /^[ \t]+(?=")/m.exec(text)?.[0] ?? '  ';
  const outer = /^[ \t]*/.exec(text.slice(text.lastIndexOf('\n', container.offset) + 1))?.[0] ?? '';
  const lines = `${newline}${key}${JSON.stringify(value, null, step).replaceAll('\n', newline)}`.replaceAll(
    '\n',
    `\n${outer}${step}`,
  );
  const at = container.offset + 1;
  return text.slice(0, at) + lines + (container.children?.length ? ',' : newline + outer) + text.slice(at);
}

/** The inverse of `insertFirst`, which also copes with the item having been moved. */
function remove(text: string, item: Node): string {
  const start = text.slice(0, item.offset).trimEnd().length;
  const end = item.offset + item.length;
  const ownComma = commaAfter(text, item);
  if (ownComma) return text.slice(0, start) + text.slice(ownComma + 1);
  const commaBefore = commaAfter(text, item.parent?.children?.at(-2));
  if (commaBefore) return text.slice(0, commaBefore) + text.slice(end);
  return text.slice(0, start) + text.slice(end).replace(/^\r?\n[ \t]*/, '');
}
