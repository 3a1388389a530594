import { expect, test } from 'vitest';
import { isTurn, lastTurnIn } from '../../src/claude/turns.ts';

const user = (content, more) => ({ type: 'user', message: { role: 'user', content }, ...more });
const reply = (model) => ({ type: 'assistant', message: { model, content: [{ type: 'text', text: 'done' }] } });
const lineOf = (row) => `${typeof row === 'string' ? row : JSON.stringify(row)}\n`;

test.for([
  ['a prompt', user('hello'), true],
  ['a prompt that begins with a tag', user('<div> is misaligned'), true],
  ['a pasted image', user([{ type: 'image' }]), true],
  ["a tool's result", user([{ type: 'tool_result', content: 'ok' }]), true],
  ['a reply', reply('claude'), true],
  ['a row that cannot be read', '{"type":"us', true],
  ['a reply that claude makes up', reply('<synthetic>'), false],
  ['a caveat', user('Continue from where you left off.', { isMeta: true }), false],
  ['/exit', user('<command-name>/exit</command-name>'), false],
  ['its output', user('<local-command-stdout>Bye!</local-command-stdout>'), false],
  ['the cost', { type: 'cost-state' }, false],
  ['an empty line', '', false],
])('whether %s is a turn', ([, row, expected]) => {
  expect(isTurn(Buffer.from(lineOf(row)))).toBe(expected);
});

test.for([1, 7, 1000])('the last turn is found in blocks of %i bytes', async (step) => {
  const find = (...rows) => {
    const bytes = Buffer.from(rows.map(lineOf).join(''));
    const blocks = [];
    for (let at = 0; at < bytes.length; at += step) blocks.unshift(bytes.subarray(at, at + step));
    return lastTurnIn(blocks, bytes.length);
  };
  const [first, second, look] = [user('one'), user('two'), { type: 'cost-state' }];
  const end = [look, first, second].map(lineOf).join('').length;
  expect(await find(look, first, second, look, look)).toEqual({ row: Buffer.from(lineOf(second)), end });
  expect((await find(first, look)).end).toBe(lineOf(first).length);
  expect(await find(look, look)).toBeUndefined();
});
