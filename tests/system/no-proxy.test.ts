import { expect, test } from "bun:test";
import { bypassesProxy } from "../../src/system/no-proxy.ts";

test.each([
  ["https://llm.corp.test", "other, .CORP.test", true],
  ["https://corp.test", "*.corp.test", true],
  ["https://notcorp.test", "corp.test", false],
  ["https://corp.test", "corp.test:443", true],
  ["https://corp.test:8443", "corp.test:443", false],
  ["http://10.1.2.3", "10.0.0.0/8", true],
  ["http://172.32.0.1", "172.16.0.0/12", false],
  ["http://10.1.2.3:8000", "10.1.2.3:8000", true],
  ["http://10.1.2.30", "10.1.2.3", false],
  ["http://[fd00::5]", "fc00::/7", true],
  ["http://[fe80::5]", "fc00::/7,0.0.0.0/0", false],
  ["https://any.test", "*", true],
  ["https://any.test", " , ", false],
])("%s with NO_PROXY=%s goes direct: %p", (url, list, direct) => {
  expect(bypassesProxy(new URL(url), list)).toBe(direct);
});
