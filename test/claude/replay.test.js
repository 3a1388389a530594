import path from 'node:path';
import { expect } from 'vitest';
import { replay } from '../../src/claude/replay.ts';
import { ID, test } from '../helpers/box.js';
import { call, linesOf, result } from '../helpers/rows.js';
import { writeTree } from '../helpers/tree.js';

const FILE = `/tmp/claude-0/-p/${ID}/scratchpad/a`;
const write = (id, content) => call(id, 'Write', { file_path: FILE, content });
const edit = (id, old_string, new_string) => call(id, 'Edit', { file_path: FILE, old_string, new_string });
const editCell = (id, input) => call(id, 'NotebookEdit', { notebook_path: FILE, ...input });
const notebook = (...cells) => JSON.stringify({ cells }, null, 1);
const code = (id, source, outputs = []) => ({ cell_type: 'code', id, source, outputs, execution_count: null });
const written = (content) => [write(1, content), result(1)];

/** The rows are those of a subagent in the foreground, which has no `toolUseResult`. */
function replayed(box, rows) {
  const transcript = box.transcript([]);
  writeTree(path.dirname(transcript), { [`${ID}/subagents/agent-a.jsonl`]: linesOf(rows) });
  const { files, unrebuilt } = replay(transcript, ID, () => true);
  return { content: files.get('scratchpad/a')?.content, reason: unrebuilt.get('scratchpad/a') };
}

test.for([
  ['a write and an edit', [...written('one'), edit(2, 'one', '$&two'), result(2)], '$&two'],
  ['a refused edit', [...written('one'), edit(2, 'one', 'two'), result(2, 'no', { is_error: true })], 'one'],
  [
    'several edits in one',
    [
      ...written('a b'),
      call(2, 'MultiEdit', {
        file_path: FILE,
        edits: [
          { old_string: 'a', new_string: 'c' },
          { old_string: 'c b', new_string: 'd' },
        ],
      }),
      result(2),
    ],
    'd',
  ],
  [
    'an edit that is recorded twice',
    [
      ...written('a'),
      edit(2, 'a', 'aa'),
      result(2, 'ok', { toolUseResult: { filePath: FILE, oldString: 'a', newString: 'aa' } }),
    ],
    'aa',
  ],
  [
    'an edit whose result the log of requests has first',
    [
      ...written('a'),
      edit(2, 'a', 'aa'),
      result(2, 'ok', { type: 'api-request-blob' }),
      result(2, 'ok', { toolUseResult: { filePath: FILE, oldString: 'a', newString: 'aa' } }),
    ],
    'aa',
  ],
  ['a write that the log of requests repeats', [...written('a'), { ...write(1, 'a'), type: 'api-request-blob' }], 'a'],
  [
    'a recorded notebook',
    [editCell(1, {}), result(1, 'ok', { toolUseResult: { notebook_path: FILE, updated_file: '{}', error: '' } })],
    '{}',
  ],
  [
    'edits of cells',
    [
      ...written(notebook(code('a', 'x', ['out']), code('b', 'y'))),
      ...[editCell(2, { cell_id: 'a', new_source: 'z' }), result(2)],
      ...[editCell(3, { cell_id: 'cell-1', edit_mode: 'delete' }), result(3)],
      ...[
        editCell(4, { cell_id: 'a', edit_mode: 'insert', cell_type: 'markdown', new_source: 'hi' }),
        result(4, 'Inserted cell c with hi'),
      ],
    ],
    notebook(code('a', 'z'), { cell_type: 'markdown', id: 'c', source: 'hi', metadata: {} }),
  ],
])('a file is rebuilt from %s', ([, rows, content], { box }) => expect(replayed(box, rows)).toEqual({ content }));

test.for([
  ['text that a shell put there', [edit(2, 'other', 'two'), result(2)], /not the text/],
  ['a cell that is not there', [editCell(2, { cell_id: 'a', new_source: 'z' }), result(2)], /not the text/],
  ['a call with no result', [edit(2, 'one', 'two')], /does not say whether/],
  ['a broken result', [edit(2, 'one', 'two'), '{"type":"us'], /does not say whether/],
])('a file is not called rebuilt after an edit of %s', ([, rows, reason], { box }) =>
  expect(replayed(box, [...written('one'), ...rows])).toEqual({ reason: expect.stringMatching(reason) }),
);
