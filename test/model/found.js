// Histories that once broke a promise, shrunk. One that the soak finds goes here, under the name of the rule it checks.
import { DATABASE, FILES, REPOSITORY } from './items.js';

const DAY = 86_400_000;
const step = (kind, fields) => ({ kind, on: 0, ...fields });
const work = (edits, fields) => step('workByHand', { edits, saves: true, ...fields });
const run = (project, edits = []) => step('run', { project, edits, ending: 'exit' });
const workAndPush = (on) => [work([], { on }), step('push', { on })];
const alone = (...steps) => ({ machines: 1, steps });

export const FOUND = {
  'a repository that was removed by hand is not half deleted and half lost': alone(
    work([['write', REPOSITORY]]),
    work([['write', REPOSITORY]]),
    step('wait', { ms: 9 * DAY }),
    work([['delete', REPOSITORY]]),
  ),
  'a database that has dropped its log is not saved beside the old one': alone(
    work([['write', DATABASE]]),
    work([['write', DATABASE]], { saves: false }),
    step('cron'),
  ),
  'a database of any size is not restored beside the log of an older one': alone(
    run('p'),
    run('q'),
    work([['write', DATABASE]]),
    work([
      ['write', FILES[0]],
      ['write', DATABASE],
    ]),
    run('q'),
  ),
  'a log that a restore found missing does not outlive its database': alone(
    work([['write', DATABASE]]),
    work([['write', DATABASE]], { saves: false }),
    work([]),
  ),
  'a repository is deleted though another folder has written its HEAD again': alone(
    work([['write', REPOSITORY]], { saves: false }),
    step('cron'),
    step('wait', { ms: DAY }),
    run('q', [['write', REPOSITORY]]),
    work([['delete', REPOSITORY]]),
  ),
  'a pull that takes one machine’s work still tells of another’s that diverges': {
    machines: 3,
    steps: [
      ...[...workAndPush(0), step('pull', { on: 1 }), step('lag', { on: 1 })],
      ...[2, 0, 1].flatMap(workAndPush),
      step('pull', { on: 2 }),
    ],
  },
};
