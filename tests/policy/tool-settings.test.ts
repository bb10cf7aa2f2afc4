import { expect, test } from "bun:test";
import { withoutCredentials, withoutGitCredentials } from "../../src/policy/sandbox/tool-settings.ts";

test.each([
  ["ignore-scripts=true\r\n", "//npm.test/:_auth=correcthorse", "\r\n"],
  ["always-auth=true\n", "//npm.test/:_password=correcthorse", "\n"],
  ['registry "https://npm.test"\n', '"//npm.test/:_authToken" "correcthorse"', "\n"],
  ["nodeLinker: pnp\n", "npmAuthIdent: ann:correcthorse", "\n"],
  ["[install.scopes]\n", 'a = { url = "https://npm.test", token = "correcthorse" }', "\n"],
  ["index-url = https://", "ann:correcthorse@", "pypi.test/simple\n"],
  ["org.gradle.parallel=true\n", "mavenPassword correcthorse", "\n"],
  ["<settings>", "<servers>\n<value>correcthorse</value></servers>", "<offline>true</offline></settings>"],
  ["<proxy><host>a</host>", "<password>correcthorse</password>", "</proxy>"],
])("%j loses only %j", (before, secret, after) => {
  expect(withoutCredentials(before + secret + after)).toBe(before + after);
});

test.each([
  ['[url "https://', "correcthorse@", 'git.test/"]\n\tinsteadOf = work:\n'],
  ["[http]\n", "\textraHeader = PRIVATE-TOKEN: correcthorse", "\n"],
  ["[sendemail]\n", "\tsmtpPassword = correct\\\nhorse", "\n\tfrom = ann\n"],
  ['[credential "https://git.test"]\n\thelper = cache\n[github]\n', "\ttoken = correcthorse", "\n"],
  ['[url "ssh://git@git.test/"]\n\tinsteadOf = work:\n[user]\n\tsigningKey = 3AA5C34371567BD2\n', "", ""],
])("git's %j loses only %j", (before, secret, after) => {
  expect(withoutGitCredentials(before + secret + after)).toBe(before + after);
});
