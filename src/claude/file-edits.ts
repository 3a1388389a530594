// What claude's file tools do to a file's text, so that it can be done again.

import { isObject, type JsonObject, textOf, tryParseObject } from '../base/jsonc.ts';

/** The text afterwards, or undefined where that cannot be told. `before` is undefined if it is not known. */
export type Apply = (before: string | undefined) => string | undefined;

export interface Change {
  file: string;
  apply: Apply;
  /** It does not depend on what came before. */
  isWhole?: true;
}

const whole = (file: string, text: string): Change => ({ file, apply: () => text, isWhole: true });

/** From a row's `toolUseResult`, which says what was really done. */
export function changeInResult(result: JsonObject): Change | undefined {
  const { filePath: file, notebook_path: notebook, content, updated_file: updated, oldString, newString } = result;
  if (typeof notebook === 'string' && typeof updated === 'string' && !result.error) return whole(notebook, updated);
  if (typeof file !== 'string') return undefined;
  if ((result.type === 'create' || result.type === 'update') && typeof content === 'string')
    return whole(file, content);
  if (typeof oldString !== 'string' || typeof newString !== 'string') return undefined;
  const edit = { old_string: oldString, new_string: newString, replace_all: result.replaceAll };
  return { file, apply: (before) => edited(before, edit, result.originalFile) };
}

/** The file that a `tool_use` block changes, if it is one of these tools'. */
export function fileOfCall({ name, input }: JsonObject): string | undefined {
  if (!isObject(input) || !/^(Write|Edit|MultiEdit|NotebookEdit)$/.test(String(name))) return undefined;
  return textOf(input.file_path ?? input.notebook_path);
}

/** From the call itself, which is all that a foreground subagent leaves. `answer` is what the model was told. */
export function changeInCall(call: JsonObject, file: string, answer: string): Change {
  const input = call.input as JsonObject;
  if (call.name === 'Write' && typeof input.content === 'string') return whole(file, input.content);
  if (call.name === 'NotebookEdit') return { file, apply: (before) => notebookEdited(before, input, answer) };
  const edits = Array.isArray(input.edits) ? input.edits.filter(isObject) : [input];
  return { file, apply: (before) => edits.reduce<string | undefined>((text, edit) => edited(text, edit), before) };
}

/** `original` includes what a shell did in between, but Edit reads CRLF as LF and writes it back as CRLF. */
function edited(previous: string | undefined, edit: JsonObject, original?: unknown): string | undefined {
  const { old_string: oldString, new_string: newString } = edit;
  if (typeof oldString !== 'string' || typeof newString !== 'string') return undefined;
  if (oldString === '') return newString;
  const before = (typeof original === 'string' ? original : previous)?.replaceAll('\r\n', '\n');
  if (!before?.includes(oldString)) return undefined;
  // Deleting the text of a whole line takes its newline too.
  const takesNewline = newString === '' && !oldString.endsWith('\n') && before.includes(`${oldString}\n`);
  const after = before[edit.replace_all ? 'replaceAll' : 'replace'](
    takesNewline ? `${oldString}\n` : oldString,
    () => newString,
  );
  const hadCrlf = previous !== undefined && previous.split('\r\n').length > previous.split(/(?<!\r)\n/).length;
  return hadCrlf ? after.replace(/\r?\n/g, '\r\n') : after;
}

function notebookEdited(before: string | undefined, input: JsonObject, answer: string): string | undefined {
  const notebook = tryParseObject(before ?? '');
  const cells = notebook?.cells;
  if (!Array.isArray(cells) || !cells.every(isObject)) return undefined;
  const { cell_id: id, cell_type: type, new_source: source, edit_mode: mode = 'replace' } = input;
  const byId = cells.findIndex((cell) => id !== undefined && cell.id === id);
  const at = byId >= 0 ? byId : Number(/^cell-(\d+)$/.exec(String(id))?.[1] ?? -1);
  const cell = cells[at];
  const unrun = { execution_count: null, outputs: [] };
  if (mode === 'insert' && (cell || !id)) {
    const newId = /^Inserted cell (?!undefined)(\S+)/.exec(answer)?.[1];
    cells.splice(at + 1, 0, { cell_type: type, id: newId, source, metadata: {}, ...(type === 'code' && unrun) });
  } else if (mode === 'delete' && cell) cells.splice(at, 1);
  else if (mode === 'replace' && cell && (type ?? cell.cell_type) === cell.cell_type)
    Object.assign(cell, { source }, cell.cell_type === 'code' && unrun);
  else return undefined;
  return JSON.stringify(notebook, null, 1) + (before?.endsWith('\n') ? '\n' : '');
}
