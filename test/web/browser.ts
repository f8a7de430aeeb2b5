import { type Browser, chromium } from 'playwright-core';
import which from 'which';

/** Launches the system Chromium, headless. Playwright disables its background network requests. */
export async function launchChromium(): Promise<Browser> {
  const executablePath = await which('chromium', { nothrow: true });
  if (!executablePath)
    throw new Error('`chromium` is not on PATH; on Debian, install it with `apt-get install chromium`');
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}
