// What a conversation has beside its transcript, as the real claude uses it after a resume.
import fs from 'node:fs';
import { expect } from 'vitest';
import { until } from '../../helpers/box.js';
import { PATIENCE, test } from './lab.js';

async function rewindToFirstPrompt(lab) {
  const press = (keys, effect, wait) =>
    lab.retry(
      () => lab.terminal.keys(...keys),
      async () => effect.test(await lab.terminal.screen()),
      wait,
    );
  await lab.type('/rewind');
  await lab.terminal.sees(/❯ \(current\)/);
  await press(Array(8).fill('Up'), /^ +❯ PLAY p1 /m);
  await press(['Enter'], /3\. Restore code$/m, PATIENCE);
  await press(['3'], /^(?!.*Restore code)/s);
}

test('promise 9: the task list, the plan and /rewind work in a conversation that came back', async ({ lab }) => {
  const file_path = `${lab.project}/app.txt`;
  fs.writeFileSync(file_path, 'before');
  // The model that claude chooses has no task list without this.
  lab.env.CLAUDE_CODE_ENABLE_TODO_TOOLS = '1';
  await lab.launch('cr');
  await lab.play(
    ['Read', { file_path }],
    ['Edit', { file_path, old_string: 'before', new_string: 'after' }],
    ['TaskCreate', { subject: 'Feed the walrus', description: 'daily' }],
    ['EnterPlanMode', {}],
  );
  // The agent learns where its plan goes with the next prompt.
  const [plan] = /\/\S+\/plans\/\S+\.md/.exec((await lab.play()).told);
  await lab.play(['Write', { file_path: plan, content: 'Buy fish' }]);
  const id = await lab.currentId();
  await lab.endAndWipe();
  fs.rmSync(`${lab.home}/.claude`, { recursive: true });
  fs.mkdirSync(`${lab.home}/.claude`);
  lab.settings();

  await lab.launch(`cr --resume ${id.slice(0, 8)}`);
  expect((await lab.play(['TaskList', {}])).results[0]).toContain('Feed the walrus');
  await lab.type('/plan');
  await lab.terminal.sees(/Current plan[\s\S]*Buy fish/);
  expect(lab.read(file_path)).toBe('after');
  await rewindToFirstPrompt(lab);
  await until(() => lab.read(file_path) === 'before');
});
