/** The user's settings for package managers and git. Commands need the registries and policies, and not the passwords. */
import { dirname, join, resolve } from "node:path";
import { readText } from "../../system/files.ts";
import { expandHome, type Environment } from "../../system/paths.ts";
import { isCredentialVariable } from "../credentials.ts";
import { scanSecrets } from "../secrets.ts";

const IN_HOME = [
  ".npmrc .yarnrc .yarnrc.yml .bunfig.toml .config/pnpm/rc .pip/pip.conf .config/pip/pip.conf .config/uv/uv.toml",
  ".config/go/env .condarc .gemrc .m2/settings.xml .nuget/NuGet/NuGet.Config",
].flatMap((line) => line.split(" "));
const XML_CREDENTIALS = /<(servers|password|packageSourceCredentials|apikeys)(?:\s[^<>/]*)?>[^]*?(?:<\/\1\s*>|$)/g;
const KEY = /(?<![\w.-])([\w.-]{1,100})["']?[ \t=:]/g;
/** Named like credentials, these say how one is used. */
const SWITCH = /^(?:always-auth|auth-type|npmAlwaysAuth|credential-provider|global-credential-providers)$/;
const GIT_INCLUDE = /^\s*path\s*=\s*"?([^"\r\n]+)/gim;
/** With the lines that continue it, since git refuses a file in which half a setting is left. */
const GIT_SETTING = /^[ \t]*([\w-]+)[ \t]*=(?:\\\r?\n|.)*/gm;

/** The paths may not exist. */
export function toolSettings(home: string, env: Environment): string[] {
  return [
    ...IN_HOME.map((name) => join(home, name)),
    join(env.CARGO_HOME || join(home, ".cargo"), "config.toml"),
    join(env.GRADLE_USER_HOME || join(home, ".gradle"), "gradle.properties"),
  ];
}

/** The user's git config and the files that it includes. The paths may not exist. */
export function gitSettings(home: string, env: Environment): string[] {
  const own = [join(home, ".gitconfig"), join(env.XDG_CONFIG_HOME || join(home, ".config"), "git/config")];
  return [...own, ...(env.GIT_CONFIG_GLOBAL ? [resolve(env.GIT_CONFIG_GLOBAL)] : [])].flatMap((file) => [
    file,
    ...Array.from((readText(file) ?? "").matchAll(GIT_INCLUDE), ([, path]) =>
      resolve(dirname(file), expandHome(path!.trim(), home)),
    ),
  ]);
}

/** Sections stay, or their settings would fall to the one before. So does the user of an SSH address. */
export function withoutGitCredentials(text: string): string {
  const secret = (setting: string, key: string): boolean =>
    /^extraheader$/i.test(key) ||
    (!/^signingkey$/i.test(key) && (isCredentialVariable(key) || scanSecrets(setting).length > 0));
  return text
    .replace(/(?<=https?:\/\/)[^\s/"']+@/g, "")
    .replace(GIT_SETTING, (setting, key: string) => (secret(setting, key) ? "" : setting));
}

function holdsCredential(line: string): boolean {
  const named = ([, key]: string[]): boolean =>
    key === "npmAuthIdent" || (isCredentialVariable(key!) && !SWITCH.test(key!));
  return line.matchAll(KEY).some(named) || scanSecrets(line).length > 0;
}

export function withoutCredentials(text: string): string {
  // The zeros are those of UTF-16.
  const anonymous = text.replace(/[\0\uFFFD]/g, "").replace(/(?<=:\/\/)[^\s/"']+@/g, "");
  if (/^\s*</.test(anonymous)) return anonymous.replace(XML_CREDENTIALS, "");
  return anonymous.replace(/.+/g, (line) => (holdsCredential(line) ? "" : line));
}
