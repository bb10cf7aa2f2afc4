/** What compilers and package managers need of the home directory. */
import { existsSync } from "node:fs";
import { delimiter, dirname, isAbsolute, join } from "node:path";
import { namesIn, readText } from "../../system/files.ts";
import { expandHome, type Environment } from "../../system/paths.ts";

const words = (...lines: string[]): string[] => lines.join(" ").split(" ");

/** Each with the program that makes it, and the variable that moves it. */
const CACHES: [path: string, program: string, variable?: string][] = [
  [".cache", "sh", "XDG_CACHE_HOME"],
  [".npm", "npm", "npm_config_cache"],
  [".local/share/pnpm", "pnpm", "PNPM_HOME"],
  [".local/state/pnpm", "pnpm"],
  [".yarn", "yarn"],
  [".bun/install", "bun", "BUN_INSTALL_CACHE_DIR"],
  [".local/share/uv", "uv"],
  [".local/share/virtualenv", "virtualenv"],
  [".cargo", "cargo", "CARGO_HOME"],
  ["go/pkg", "go", "GOMODCACHE"],
  [".m2", "java"],
  [".gradle", "java", "GRADLE_USER_HOME"],
];
const ROOTS_YARN_CACHE = "/usr/local/share/.cache/yarn";
const CACHE_VARIABLES = words("GOCACHE PIP_CACHE_DIR UV_CACHE_DIR YARN_CACHE_FOLDER NPM_CONFIG_CACHE");

/** What tools read as they run, beyond the places that the gate knows to be impersonal. */
const INSTALLED = words(
  ".nodenv .conda micromamba .pixi .jdks .nuget .cabal .stack .mix .hex .local/share/gem .local/share/fonts",
  ".config/git .config/go .config/pip .config/uv .config/ruff .config/mise .config/pnpm Library/Developer Library/Java",
);
const INSTALLED_VARIABLES = words(
  "RUSTUP_HOME PYENV_ROOT NVM_DIR CONDA_PREFIX ANDROID_HOME DOTNET_ROOT",
  "SSL_CERT_FILE NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE GIT_CONFIG_GLOBAL",
);
/** Tools look for these in every directory above the project, and stop at one that they may not read. */
const INHERITED_SETTINGS =
  /^(?:\.(?:git(?:config|ignore|attributes|message)|editorconfig|tool-versions|nvmrc|prettier|eslint|babelrc|browserslistrc|\w+-version$)|(?:package|[jt]sconfig)\.json$|(?:Cargo|pyproject|uv|\.?ruff|\.?mise|\.?rustfmt|rust-toolchain)\.toml$|go\.(?:work|mod)$|node_modules$|pnpm-workspace\.yaml$)/;
const GIT_FILE_SETTING = /^\s*(?:path|excludesfile|attributesfile|template|hookspath)\s*=\s*"?([^"\r\n]+)/gim;

export interface Cache {
  path: string;
  /** It is worth making the cache only where this is installed. */
  program?: string;
}

const absolute = (values: (string | undefined)[]): string[] =>
  values.filter((value): value is string => value !== undefined && isAbsolute(value));

const gradleHome = (home: string, env: Environment): string =>
  absolute([env.GRADLE_USER_HOME])[0] ?? join(home, ".gradle");

/** Where Gradle and mvnd list their daemons, with the keys to them. One of the user's would run a build unconfined. */
export function daemonRegistries(home: string, env: Environment): [gradle: string, maven: string] {
  return [join(gradleHome(home, env), "daemon"), join(home, ".m2/mvnd")];
}

export function caches(home: string, env: Environment): Cache[] {
  const known = CACHES.map(([path, program, variable = ""]) => {
    return { path: absolute([env[variable]])[0] ?? join(home, path), program };
  });
  const moved = absolute([...CACHE_VARIABLES.map((name) => env[name]), env.GOPATH && join(env.GOPATH, "pkg")]);
  // It must exist to be stood in for, also if the user's first daemon starts later.
  const registry = { path: daemonRegistries(home, env)[0], program: "java" };
  return [...known, registry, ...[...moved, ROOTS_YARN_CACHE].map((path) => ({ path }))];
}

/** What stays readable of the home directory. The paths may not exist, and may be links. */
export function toolchains(home: string, project: string, env: Environment): string[] {
  const programs = absolute((env.PATH ?? "").split(delimiter));
  const prefixes = programs.filter((path) => /\/(?:bin|shims)$/.test(path)).map(dirname);
  const settings: string[] = [];
  for (let above = dirname(project); above.startsWith(home) && above !== dirname(above); above = dirname(above))
    settings.push(above);
  const gitConfigs = [".gitconfig", ".config/git/config"].map((name) => readText(join(home, name)) ?? "").join("\n");
  return [
    ...INSTALLED.map((path) => join(home, path)),
    ...caches(home, env).map(({ path }) => path),
    ...absolute(INSTALLED_VARIABLES.map((name) => env[name])),
    ...programs,
    ...prefixes.flatMap((prefix) => words("lib lib64 libexec include versions").map((name) => join(prefix, name))),
    ...[...new Set([home, ...settings])].flatMap((directory) =>
      namesIn(directory).flatMap((name) => (INHERITED_SETTINGS.test(name) ? join(directory, name) : [])),
    ),
    ...Array.from(gitConfigs.matchAll(GIT_FILE_SETTING), ([, path]) => expandHome(path!.trim(), home)).filter(
      isAbsolute,
    ),
  ];
}

function pnpmStore(home: string, env: Environment): string | undefined {
  const store = join(env.PNPM_HOME || join(env.XDG_DATA_HOME || join(home, ".local/share"), "pnpm"), "store");
  return existsSync(store) ? store : undefined;
}

/** Where the caches cannot be overlaid, tools get their own in `directory`, and read the user's if they know how. */
export function separateCaches(directory: string, home: string, env: Environment): Environment {
  const at = (name: string): string => join(directory, name);
  const modules = env.GOMODCACHE || join(env.GOPATH || join(home, "go"), "pkg/mod");
  const maven = `-Dmaven.repo.local=${at("maven")} -Dmaven.repo.local.tail=${join(home, ".m2/repository")}`;
  return {
    XDG_CACHE_HOME: directory,
    npm_config_cache: at("npm"),
    // With another store, pnpm would have to remove what is installed.
    npm_config_store_dir: pnpmStore(home, env) ?? at("pnpm"),
    YARN_CACHE_FOLDER: at("yarn"),
    YARN_GLOBAL_FOLDER: at("berry"),
    BUN_INSTALL_CACHE_DIR: at("bun"),
    PIP_CACHE_DIR: at("pip"),
    UV_CACHE_DIR: at("uv"),
    GOCACHE: at("go-build"),
    GOMODCACHE: at("go-mod"),
    GOPROXY: `file://${modules}/cache/download,${env.GOPROXY || "https://proxy.golang.org,direct"}`,
    MAVEN_OPTS: `${env.MAVEN_OPTS ?? ""} ${maven}`.trim(),
    GRADLE_USER_HOME: at("gradle"),
    GRADLE_RO_DEP_CACHE: join(gradleHome(home, env), "caches"),
  };
}

/** Where /tmp cannot be written, for tools that ignore TMPDIR. With `sockets` open, the user's runtime directory stays. */
export function insteadOfTmp(temporary: string, sockets: boolean, env: Environment): Environment {
  return {
    JAVA_TOOL_OPTIONS: `-Djava.io.tmpdir="${temporary}" ${env.JAVA_TOOL_OPTIONS ?? ""}`.trim(),
    // pnpm keeps its locks there.
    ...(!sockets && { XDG_RUNTIME_DIR: temporary }),
  };
}

/** Sends tools to the proxy on `port`, and keeps them from calling home unasked. */
export function proxyVariables(port: number, env: Environment): Environment {
  const [url, direct] = [`http://127.0.0.1:${port}`, "localhost,.localhost,127.0.0.1,0.0.0.0,::1"];
  const java = ["http", "https"]
    .map((scheme) => `-D${scheme}.proxyHost=127.0.0.1 -D${scheme}.proxyPort=${port}`)
    .join(" ");
  const proxies = words("http_proxy https_proxy HTTP_PROXY HTTPS_PROXY YARN_HTTPS_PROXY");
  return {
    ...Object.fromEntries(proxies.map((name) => [name, url])),
    all_proxy: undefined,
    ALL_PROXY: undefined,
    no_proxy: direct,
    NO_PROXY: direct,
    MAVEN_OPTS: `${env.MAVEN_OPTS ?? ""} ${java} -Daether.connector.http.useSystemProperties=true`.trim(),
    GRADLE_OPTS: `${env.GRADLE_OPTS ?? ""} ${java}`.trim(),
    npm_config_audit: "false",
    npm_config_update_notifier: "false",
    PIP_DISABLE_PIP_VERSION_CHECK: "1",
  };
}

export const NPM_REGISTRY = { host: "registry.npmjs.org", port: 443 };
/** Until that is allowed. npm would otherwise ask it about each cached package, and retry each refusal for a minute. */
export const NPM_FROM_CACHE = { npm_config_prefer_offline: "true", npm_config_fetch_retries: "0" };

export const PYPI = { host: "pypi.org", port: 443 };
export const UV_MISSED_CACHE =
  /because the network was disabled|Network connectivity is disabled|--offline` flag|\(`--offline`\)/;

/** uv checks with its index for each build, and fails if it cannot. A command that is after news is left to ask. */
export function uvFromCache(command: string): Environment {
  const installs = /\buv (?:sync|run|build|pip (?:install|sync))\b/.test(command);
  const seeksNews =
    /\buv (?:add|lock|pip (?!install|sync)\w+|tool|python|self|publish)\b|\buvx\b| (?:--upgrade|--refresh|--reinstall|-[UP]\b)/;
  return installs && !seeksNews.test(command) ? { UV_OFFLINE: "1" } : {};
}

/** Nothing can be hard-linked out of an overlay, and pnpm would move its store to where that works. */
export function overlayVariables(home: string, env: Environment): Environment {
  const store = pnpmStore(home, env);
  return { UV_LINK_MODE: "copy", ...(store && { pnpm_config_store_dir: store }) };
}
