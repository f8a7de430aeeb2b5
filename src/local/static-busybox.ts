import { spawnSync } from 'node:child_process';
import { createAptInstaller, findProgram, installProgram, type NoticeHandler } from './programs.ts';

export function listSharedLibraries(program: string): string[] {
  return spawnSync('ldd', [program], { encoding: 'utf8' }).stdout?.match(/\/\S+(?= \(0x)/g) ?? [];
}

/** Returns the path of a statically linked busybox, and installs one in the user's cache if necessary. */
export async function findStaticBusybox(onNotice: NoticeHandler = console.error): Promise<string> {
  const installers = [createAptInstaller('busybox-static', 'busybox')];
  const program = await findProgram('busybox', installers, onNotice);
  return listSharedLibraries(program).length === 0 ? program : installProgram('busybox-static', installers, onNotice);
}
