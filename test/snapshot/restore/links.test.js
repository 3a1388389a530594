import { expect, test } from 'vitest';
import { typeOnWindows } from '../../../src/snapshot/restore/links.ts';

const ROOT = 'C:\\Temp\\session';
const ARRIVING = [
  { path: 'scratchpad/store', type: 'dir' },
  { path: 'scratchpad/store/index.js', type: 'file' },
];

test.for([
  [`${ROOT}\\scratchpad\\store`, 'junction'],
  [`${ROOT}\\scratchpad\\store\\`, 'junction'],
  ['D:\\gone\\', 'junction'],
  ['..\\store', 'dir'],
  ['\\\\server\\share\\', 'dir'],
  [`${ROOT}\\scratchpad\\store\\index.js`, 'file'],
  ['..\\store\\index.js', 'file'],
  ['D:\\gone', 'file'],
])('promise 5: on Windows, a link to %s comes back as a %s', ([target, type]) => {
  expect(typeOnWindows({ path: 'scratchpad/modules/link', target }, ROOT, ARRIVING)).toBe(type);
});
