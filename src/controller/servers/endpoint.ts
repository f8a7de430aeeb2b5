// An optional HTTP server: a failure to bind its port is retried and does not stop the controller.

import http, { type IncomingMessage, type ServerResponse } from 'node:http';
import https from 'node:https';
import net, { type Socket } from 'node:net';
import type { Logger } from 'pino';
import { getErrorMessage } from '../../api/errors.ts';
import type { Address } from './http.ts';

const RETRY_DELAY_MS = 10_000;

export interface TextResponse {
  statusCode: number;
  text: string;
}

export interface EndpointOptions extends Address {
  isSecure: boolean;
  /** Resolves to undefined for an unknown `path`. */
  handleRequest(path: string): Promise<TextResponse | undefined>;
  log: Logger;
}

export class Endpoint {
  private readonly server: net.Server;
  private readonly sockets = new Set<Socket>();
  private secureServer?: Promise<https.Server>;
  private retryTimer?: NodeJS.Timeout;
  private readonly options: EndpointOptions;

  constructor(options: EndpointOptions) {
    this.options = options;
    this.server = options.isSecure
      ? net.createServer({ pauseOnConnect: true }, (socket) => this.handleTlsConnection(socket))
      : http.createServer(this.sendResponse.bind(this));
    this.server.on('connection', (socket: Socket) => {
      this.sockets.add(socket);
      socket.on('error', () => socket.destroy()).on('close', () => this.sockets.delete(socket));
    });
    this.server.on('error', (error) => this.scheduleRetry(error));
    this.bindPort();
  }

  close(): void {
    clearTimeout(this.retryTimer);
    this.server.close();
    for (const socket of this.sockets) socket.destroy();
  }

  private bindPort(): void {
    const { host, port } = this.options;
    try {
      this.server.listen({ host, port });
    } catch (error) {
      this.scheduleRetry(error);
    }
  }

  private scheduleRetry(error: unknown): void {
    const { port, log } = this.options;
    if (!this.retryTimer) log.warn({ port, cause: getErrorMessage(error) }, 'cannot listen on the port; retrying');
    this.retryTimer = setTimeout(() => this.bindPort(), RETRY_DELAY_MS).unref();
  }

  /** The X.509 library is large, so it is loaded on the first connection. */
  private async handleTlsConnection(socket: Socket): Promise<void> {
    this.secureServer ??= import('./certificate.ts')
      .then(({ createSelfSignedCertificate }) => createSelfSignedCertificate())
      .then((certificate) => https.createServer(certificate, this.sendResponse.bind(this)));
    try {
      const server = await this.secureServer;
      if (!socket.destroyed) server.emit('connection', socket);
    } catch (error) {
      this.options.log.error({ cause: getErrorMessage(error) }, 'cannot serve HTTPS');
      socket.destroy();
    }
  }

  private async sendResponse({ url = '' }: IncomingMessage, response: ServerResponse): Promise<void> {
    const [path = ''] = url.split('?');
    const result = await this.options.handleRequest(path).catch((error: unknown): TextResponse => {
      this.options.log.error({ path, cause: getErrorMessage(error) }, 'cannot handle a request');
      return { statusCode: 500, text: 'internal error\n' };
    });
    const { statusCode, text } = result ?? { statusCode: 404, text: 'not found\n' };
    response.writeHead(statusCode, { 'content-type': 'text/plain; version=0.0.4; charset=utf-8' }).end(text);
  }
}
