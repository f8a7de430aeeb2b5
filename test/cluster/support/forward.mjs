// Runs in the cluster's network. It receives a listening socket from outside, and proxies its connections to HOST:PORT.
import net from 'node:net';
import { pipeline } from 'node:stream';

const [host, port] = process.argv.slice(2);

process.once('disconnect', () => process.exit());
process.once('message', (_, server) => {
  server.on('connection', (client) => {
    client.setNoDelay();
    pipeline(client, net.connect({ host, port, noDelay: true }), client, () => {});
  });
  process.send('listening');
});
