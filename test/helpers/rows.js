// Rows of a transcript, as Claude Code writes them.

export const prompt = (content, fields) => ({ type: 'user', message: { role: 'user', content }, ...fields });

export const reply = (text, fields) => ({
  type: 'assistant',
  message: { role: 'assistant', content: [{ type: 'text', text }] },
  ...fields,
});

export const call = (id, name, input, fields) => ({
  type: 'assistant',
  message: { role: 'assistant', content: [{ type: 'tool_use', id, name, input }] },
  ...fields,
});

export const result = (id, content = 'ok', { is_error, ...fields } = {}) =>
  prompt([{ type: 'tool_result', tool_use_id: id, content, is_error }], fields);

export const linesOf = (rows) => rows.map((row) => `${typeof row === 'string' ? row : JSON.stringify(row)}\n`).join('');
