import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

export const LOOPBACK = '127.0.0.1';

/** A loopback TCP proxy that can simulate a partition. Data sent meanwhile is delivered late, or dropped by a reset. */
export class FaultInjectingProxy {
  readonly #sockets = new Set<Socket>();
  readonly #server = createServer({ noDelay: true }, (client) => this.#forwardConnection(client));
  #isPartitioned = false;
  private readonly targetPort: number;

  private constructor(targetPort: number) {
    this.targetPort = targetPort;
  }

  static async start(port: number): Promise<FaultInjectingProxy> {
    const proxy = new FaultInjectingProxy(port);
    await once(proxy.#server.listen(0, LOOPBACK), 'listening');
    return proxy;
  }

  get address(): string {
    return `${LOOPBACK}:${(this.#server.address() as AddressInfo).port}`;
  }

  async partition(durationMs: number, recoveryMode: 'deliver' | 'reset'): Promise<void> {
    this.#isPartitioned = true;
    for (const socket of this.#sockets) socket.pause();
    await sleep(durationMs);
    this.#isPartitioned = false;
    for (const socket of this.#sockets) {
      if (recoveryMode === 'deliver') socket.resume();
      else socket.destroy();
    }
  }

  close(): void {
    this.#server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  #forwardConnection(client: Socket): void {
    const upstream = connect({ host: LOOPBACK, port: this.targetPort, noDelay: true });
    for (const [source, destination] of [
      [client, upstream],
      [upstream, client],
    ]) {
      this.#sockets.add(source);
      source.on('data', (bytes) => destination.write(bytes));
      source.on('error', () => destination.destroy());
      source.on('close', () => {
        this.#sockets.delete(source);
        destination.end();
      });
      if (this.#isPartitioned) source.pause();
    }
  }
}
