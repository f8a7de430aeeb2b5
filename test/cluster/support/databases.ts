// Debian's PostgreSQL and MariaDB, in the cluster's network, each with an empty database.
import { mkdtemp, readdir, rm, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { ensureDebianPackages } from '../../support/tools.ts';
import { CLUSTER_DIR, runCommand } from './commands.ts';
import { findFreeClusterPort, type Service, startService } from './services.ts';

export const DATABASE_CREDENTIALS = { username: 'argo', password: `p'a"s\\s` };

export interface TestDatabase extends Service {
  /** Inside the cluster's network. */
  port: number;
  name: string;
  remove(): Promise<void>;
}

async function createUserDirectory(user: string): Promise<string> {
  const directory = await mkdtemp(path.join(CLUSTER_DIR, `${user}-`));
  await runCommand('chown', [user, directory]);
  return directory;
}

function buildUserCommand(user: string, ...command: string[]): string[] {
  return ['setpriv', `--reuid=${user}`, `--regid=${user}`, '--clear-groups', '--pdeathsig=KILL', ...command];
}

function toTestDatabase(service: Service, directory: string, port: number, name: string): TestDatabase {
  async function removeDatabase(): Promise<void> {
    await service.kill('SIGQUIT');
    await rm(directory, { recursive: true, force: true });
  }
  return { ...service, port, name, remove: removeDatabase };
}

export async function startPostgresql(): Promise<TestDatabase> {
  await ensureDebianPackages('postgresql');
  const binDirectory = `/usr/lib/postgresql/${(await readdir('/usr/lib/postgresql')).at(-1)}/bin`;
  const [directory, port] = [await createUserDirectory('postgres'), await findFreeClusterPort()];
  const dataDirectory = path.join(directory, 'data');
  await writeFile(path.join(directory, 'password'), DATABASE_CREDENTIALS.password);
  const authOptions = [
    `--username=${DATABASE_CREDENTIALS.username}`,
    `--pwfile=${directory}/password`,
    '--auth=scram-sha-256',
  ];
  await runCommand(
    'env',
    buildUserCommand(
      'postgres',
      `${binDirectory}/initdb`,
      dataDirectory,
      ...authOptions,
      '--encoding=UTF8',
      '--locale=C',
      '--no-sync',
    ),
  );
  const command = buildUserCommand(
    'postgres',
    `${binDirectory}/postgres`,
    '-D',
    dataDirectory,
    '-k',
    directory,
    '-F',
    '-p',
    String(port),
  );
  const service = await startService('postgresql', command, (output) => output.includes('ready to accept'));
  return toTestDatabase(service, directory, port, 'postgres');
}

export async function startMariadb(): Promise<TestDatabase> {
  await ensureDebianPackages('mariadb-server');
  const [directory, port] = [await createUserDirectory('mysql'), await findFreeClusterPort()];
  const options = ['--no-defaults', `--datadir=${directory}/data`, '--innodb-log-file-size=8M'];
  await runCommand('env', buildUserCommand('mysql', 'mariadb-install-db', ...options, '--skip-test-db'));
  const statements = [
    'create database if not exists argo character set utf8mb4;',
    `grant all on argo.* to ${DATABASE_CREDENTIALS.username}@'127.0.0.1' identified by ${JSON.stringify(DATABASE_CREDENTIALS.password)};`,
  ];
  await writeFile(path.join(directory, 'init.sql'), statements.join('\n'));
  const listenOptions = [
    '--bind-address=127.0.0.1',
    `--port=${port}`,
    `--socket=${directory}/socket`,
    '--skip-name-resolve',
  ];
  const command = buildUserCommand(
    'mysql',
    '/usr/sbin/mariadbd',
    ...options,
    ...listenOptions,
    `--init-file=${directory}/init.sql`,
  );
  const service = await startService('mariadb', command, (output) => output.includes('ready for connections'));
  return toTestDatabase(service, directory, port, 'argo');
}
