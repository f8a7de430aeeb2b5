// The protocol by which a client fetches a history over an untrusted network without sending a credential.
//
// The controller writes a short-lived ticket into the Workflow, so Kubernetes RBAC authorizes the client. The client
// proves that it has read the ticket, and the response is encrypted with a key derived from the ticket and ECDH.
import { createECDH, createHmac, type ECDH, hkdfSync } from 'node:crypto';
import * as z from 'zod/mini';
import { UserError } from '../../api/errors.ts';
import { EncryptionCodec, KEY_BYTES } from '../codec/encryption-codec.ts';

/** The Service and its port, as the API server's proxy names them. */
export const HISTORY_SERVICE = 'tiphys:history';
export const TICKET_PATH = '/v1/ticket';
export const HISTORY_PATH = '/v1/history';

const objectNameSchema = z.string().check(z.regex(/^[a-z0-9][a-z0-9.-]{0,252}$/));
export const ticketRequestSchema = z.object({ namespace: objectNameSchema, name: objectNameSchema, uid: z.string() });
export const historyRequestSchema = z.extend(ticketRequestSchema, {
  expiresAtMs: z.number(),
  publicKey: z.base64(),
  proof: z.base64(),
});
export type HistoryRequest = z.output<typeof historyRequestSchema>;

export interface HistoryResponse {
  publicKey: string;
  encoding: string;
  data: string;
}

export function parseTicketExpiryMs(ticket: string): number {
  return Number(ticket.split('.')[0]);
}

/** The proof is bound to the client's `publicKey`, so an eavesdropper cannot reuse it. */
export function computeTicketProof(ticket: string, publicKey: string): string {
  return createHmac('sha256', ticket).update(publicKey).digest('base64');
}

/** One side of one key exchange. It has forward secrecy: a ticket that leaks later decrypts no captured traffic. */
export class HistoryChannel {
  private readonly keyExchange: ECDH = createECDH('prime256v1');
  readonly publicKey = this.keyExchange.generateKeys('base64');
  private readonly ticket: string;

  constructor(ticket: string) {
    this.ticket = ticket;
  }

  async encrypt(text: string, peerKey: string): Promise<HistoryResponse> {
    const [payload] = await this.createCodec(peerKey).encode([{ data: Buffer.from(text) }]);
    const encoding = Buffer.from(payload?.metadata?.encoding ?? []).toString();
    return { publicKey: this.publicKey, encoding, data: Buffer.from(payload?.data ?? []).toString('base64') };
  }

  /** @throws UserError if the peer did not have the ticket, or the response was modified in transit. */
  async decrypt({ publicKey, encoding, data }: HistoryResponse): Promise<string> {
    const encryptedPayload = { metadata: { encoding: Buffer.from(encoding) }, data: Buffer.from(data, 'base64') };
    const [payload] = await this.createCodec(publicKey).decode([encryptedPayload]);
    return Buffer.from(payload?.data ?? []).toString();
  }

  private createCodec(peerKey: string): EncryptionCodec {
    const sharedSecret = this.keyExchange.computeSecret(peerKey, 'base64');
    const key = Buffer.from(hkdfSync('sha256', sharedSecret, this.ticket, HISTORY_PATH, KEY_BYTES));
    return new EncryptionCodec({ getCurrentKey: () => ({ id: '', key }), findKey: async () => key }, () => {
      throw new UserError("the history response failed authentication: it is not from this workflow's controller");
    });
  }
}
