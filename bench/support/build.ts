import path from 'node:path';

/** The build under test. */
export const DIST_DIRECTORY = path.resolve(process.env.TIPHYS_DIST ?? path.join(import.meta.dirname, '../../dist'));
export const TIPHYS_PATH = path.join(DIST_DIRECTORY, 'tiphys.js');
