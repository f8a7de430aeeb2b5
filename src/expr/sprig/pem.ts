import { throwError } from '../go/bytes.ts';
import { BASE64 } from '../go/encodings.ts';

const PEM_BLOCK = /-----BEGIN ([A-Z ]+)-----([^-]*)-----END \1-----/;

export function toPem(label: string, bytes: string): string {
  return `-----BEGIN ${label}-----\n${BASE64.encode(bytes).replace(/.{1,64}/g, '$&\n')}-----END ${label}-----\n`;
}

export function parsePem(pem: string): { label: string; bytes: string } {
  const [, label = '', body = ''] = PEM_BLOCK.exec(pem) ?? throwError('no PEM data in input');
  return { label, bytes: BASE64.decode(body.replace(/\s/g, '')) };
}
