// A stand-in for the Messages API. A prompt is a script: `PLAY <label> <base64 of a list of tool calls>`.
// The mock makes one call a turn, with {{SCRATCH}} filled in as a model would, and then says `FINISHED <label>`.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

const SCRIPT = /^PLAY (\w+) (\S+)$/m;
const ANNOUNCEMENT = /Scratchpad directory[\s\S]*?(\/\S+?\/[0-9a-f-]{36}\/scratchpad)/gi;

export const script = (label, calls) => `PLAY ${label} ${Buffer.from(JSON.stringify(calls)).toString('base64')}`;

const blocksOf = (content) => (typeof content === 'string' ? [{ text: content }] : (content ?? []));
const textOf = (content) =>
  blocksOf(content)
    .map((block) => block.text ?? '')
    .join('\n');

export async function startMock() {
  /** By label: what each request of that script told the model, and the tool results once it has finished. */
  const plays = {};
  let serial = 0;

  function nextBlock({ system, messages, tools = [] }) {
    const blocks = messages.filter(({ role }) => role !== 'assistant').flatMap(({ content }) => blocksOf(content));
    const start = blocks.findLastIndex((block) => SCRIPT.test(block.text ?? ''));
    if (start < 0 || tools.length === 0) return { type: 'text', text: 'a title' };
    const [, label, encoded] = SCRIPT.exec(blocks[start].text);
    const calls = JSON.parse(Buffer.from(encoded, 'base64'));
    const results = blocks.slice(start).filter(({ type }) => type === 'tool_result');
    const told = `${textOf(system)}\n${textOf(blocks)}`;
    const scratchpad = [...told.matchAll(ANNOUNCEMENT)].at(-1)?.[1];
    plays[label] ??= { told, scratchpad };
    if (results.length >= calls.length) {
      plays[label].results ??= results.map(({ content }) => textOf(content).replace(/\s*<system-reminder>[\s\S]*/, ''));
      return { type: 'text', text: `FINISHED ${label}` };
    }
    const [name, input] = JSON.parse(JSON.stringify(calls[results.length]).replaceAll('{{SCRATCH}}', scratchpad));
    return { type: 'tool_use', id: `toolu_${++serial}_${Date.now()}`, name, input };
  }

  const server = createServer(async (request, response) => {
    const body = await json(request).catch(() => ({}));
    if (request.url.split('?')[0] !== '/v1/messages') return response.writeHead(404).end('{}');
    const block = nextBlock(body);
    const isCall = block.type === 'tool_use';
    const [usage, stop] = [{ input_tokens: 1, output_tokens: 1 }, { stop_reason: isCall ? 'tool_use' : 'end_turn' }];
    const message = {
      id: `msg_${++serial}_${Date.now()}`,
      type: 'message',
      role: 'assistant',
      model: body.model,
      usage,
    };
    if (!body.stream)
      return response
        .writeHead(200, { 'content-type': 'application/json' })
        .end(JSON.stringify({ ...message, ...stop, content: [block] }));
    const events = {
      message_start: { message: { ...message, content: [] } },
      content_block_start: { index: 0, content_block: { ...block, ...(isCall ? { input: {} } : { text: '' }) } },
      content_block_delta: {
        index: 0,
        delta: isCall
          ? { type: 'input_json_delta', partial_json: JSON.stringify(block.input) }
          : { type: 'text_delta', text: block.text },
      },
      content_block_stop: { index: 0 },
      message_delta: { delta: stop, usage },
      message_stop: {},
    };
    const stream = Object.entries(events).map(
      ([type, data]) => `event: ${type}\ndata: ${JSON.stringify({ type, ...data })}\n\n`,
    );
    response.writeHead(200, { 'content-type': 'text/event-stream' }).end(stream.join(''));
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  return { plays, url: `http://127.0.0.1:${server.address().port}`, close: () => server.close().closeAllConnections() };
}
