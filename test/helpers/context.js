// Drives the session layer inside the test process, with every folder inside a box.
import path from 'node:path';
import { DEFAULT_CONFIG } from '../../src/base/config.ts';

export const contextOf = (box, { config, ...fields } = {}) => ({
  store: box.store,
  state: box.state,
  configFile: box.configFile,
  config: { ...DEFAULT_CONFIG, ...config },
  configDir: path.join(box.home, '.claude'),
  env: {},
  managed: {},
  cwd: box.project,
  slug: path.basename(path.dirname(box.session)),
  root: box.root,
  roots: [box.root],
  warnings: [],
  ...fields,
});
