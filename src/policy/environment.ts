import type { Settings } from "../config/settings.ts";
import { storedSecrets } from "../models/credentials/stored.ts";
import { providerKeyVariables } from "../models/keys.ts";
import { isObject, type Json } from "../protocol/json.ts";
import type { Environment } from "../system/paths.ts";
import { isCredentialVariable } from "./credentials.ts";
import { isStock, scanSecrets } from "./secrets.ts";

/** A proxy's address may hold a password, and nothing reaches the network without it. */
const PROXY = /_proxy$/i;
const OUR_CREDENTIAL = /^AGENT_(?:STORE|\w*TOKEN)$|_CUSTOM_HEADERS$/;
const MIN_SECRET_LENGTH = 8;
const NOT_A_SECRET = /^(?:[/~]\S*\/|[\d.]+$|[a-z]{1,15}$|[A-Z]{1,15}$)/;

/** The variables that config names as holding a key, as `key_env` does. */
function namedInConfig(value: Json | undefined): string[] {
  if (Array.isArray(value)) return value.flatMap(namedInConfig);
  if (!isObject(value)) return [];
  return Object.entries(value).flatMap(([key, inner]) =>
    key.endsWith("_env") && typeof inner === "string" ? [inner] : namedInConfig(inner),
  );
}

function credentialNames(settings: Settings): string[] {
  const { env, layers, others } = settings;
  const named = [...providerKeyVariables(settings), ...layers.flatMap(({ values }) => namedInConfig(values))];
  return Object.keys({ ...env, ...others.env }).filter((name) => named.includes(name) || isCredentialVariable(name));
}

/** Passwords in addresses, and the values of headers and variables that are named like credentials. */
function writtenInConfig(value: Json | undefined, key = ""): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => writtenInConfig(item));
  if (isObject(value)) return Object.entries(value).flatMap(([name, inner]) => writtenInConfig(inner, name));
  if (typeof value !== "string" || value.includes("${")) return [];
  const named = /^authorization$/i.test(key) || (!key.endsWith("_env") && isCredentialVariable(key));
  return [named ? value.replace(/^\w+ /, "") : (/^\w+:\/\/[^/:]*:([^/]*)@/.exec(value)?.[1] ?? "")];
}

/** A short or plain value, such as `ollama`, would mask ordinary text. */
export function isMaskable(value: string): boolean {
  return value.length >= MIN_SECRET_LENGTH && !NOT_A_SECRET.test(value) && !isStock(value);
}

/** The values to mask wherever they turn up. */
export function knownSecrets(settings: Settings): string[] {
  const environments = [settings.env, settings.others.env];
  const values = credentialNames(settings).flatMap((name) => environments.map((env) => env[name]?.trim() ?? ""));
  const written = [...settings.layers.map((layer) => layer.values), ...environments.map(Object.values)].flatMap((one) =>
    writtenInConfig(one as Json),
  );
  return [...new Set([...values, ...written, ...storedSecrets(settings)])].filter(isMaskable);
}

function withoutCredentials(settings: Settings): Environment {
  const passed = settings.layers.flatMap(({ name, values: { sandbox } }) =>
    name !== "project" && isObject(sandbox) ? ((sandbox.env_pass as string[] | undefined) ?? []) : [],
  );
  const names = credentialNames(settings);
  const known = knownSecrets(settings);
  const withheld = (name: string, value: string): boolean =>
    names.includes(name) || (!PROXY.test(name) && scanSecrets(value, known).length > 0);
  const variables = Object.entries({ ...settings.env, ...settings.others.env });
  return Object.fromEntries(variables.filter(([name, value]) => passed.includes(name) || !withheld(name, value ?? "")));
}

/** For the user's own check: all of their environment, less what gives access to models or to this program's data. */
export function checkEnvironment(settings: Settings): Environment {
  const { env, layers } = settings;
  const names = [...providerKeyVariables(settings), ...layers.flatMap(({ values }) => namedInConfig(values))];
  const keys = names.map((name) => env[name]?.trim() ?? "").filter(isMaskable);
  const ours = (name: string, value: string): boolean =>
    names.includes(name) || OUR_CREDENTIAL.test(name) || keys.some((key) => value.includes(key));
  return Object.fromEntries(Object.entries(env).filter(([name, value]) => !ours(name, value ?? "")));
}

const environments = new WeakMap<Settings, Environment>();

/** The environment for any program that we start: the user's, less the credentials that `env_pass` does not name. */
export function childEnvironment(settings: Settings): Environment {
  return environments.getOrInsertComputed(settings, () => {
    const env = withoutCredentials(settings);
    // A job's input is a socket, which an outermost bash takes for a remote login: it would run ~/.bashrc.
    return Number(env.SHLVL) >= 1 ? env : { ...env, SHLVL: "1" };
  });
}

/** The withheld variables that `text` names. */
export function withheldIn(settings: Settings, text: string): string[] {
  const passed = childEnvironment(settings);
  const named = (name: string): boolean => new RegExp(`(?<!\\w)${RegExp.escape(name)}(?!\\w)`).test(text);
  return Object.keys(settings.env).filter((name) => !(name in passed) && named(name));
}
