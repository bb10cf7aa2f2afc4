import type { Settings } from "../config/settings.ts";
import { diagnosis } from "../features/diagnosis/feature.ts";
import { claudeHooks, hooks } from "../features/hooks/feature.ts";
import { FEATURES } from "../features/index.ts";
import type { AgentSpec } from "../protocol/agents.ts";
import { PROTOCOL_VERSION } from "../protocol/events.ts";
import { AgentError } from "../protocol/failure.ts";
import type { Feature, FeatureContext, FeatureMaker } from "../session/feature.ts";
import { Session } from "../session/session.ts";
import { copyStrand, hasStrand } from "../strand/copy.ts";
import { MemoryStore } from "../strand/memory.ts";
import { openStore } from "../strand/open-store.ts";
import type { Store } from "../strand/store.ts";
import { Strand } from "../strand/strand.ts";
import { resolveId } from "../strand/tree.ts";
import { keepLimits, type HostRequest } from "./host-limits.ts";

export interface OpenOptions {
  /** `latest`, or the start of an id. */
  resume?: string;
  /** The id of a new session. */
  id?: string;
  /** Whether the client answers approvals and questions. Otherwise they are denied at once. */
  interactive: boolean;
  /** The session, and its process, end after one turn. */
  singleTurn?: boolean;
  /** False keeps the session in memory. A resumed one then goes on as a copy. */
  save?: boolean;
  /** False where a session is opened for one command and no turn, as for a diff. The policy's hooks still run. */
  hooks?: boolean;
  /** By default, the one that the settings name. Whoever passes one closes it. */
  store?: Store;
  spec?: Partial<AgentSpec>;
  /** Set where a program passes on other people's text: the SDK and the servers. */
  host?: HostRequest;
  /** An embedding program's own tools and stages. */
  features?: FeatureMaker[];
}

async function copyToMemory(store: Store, id: string): Promise<Store> {
  const memory = new MemoryStore();
  await copyStrand(store, memory, id);
  return memory;
}

async function idToResume(store: Store, reference: string, settings: Settings): Promise<string> {
  try {
    return await resolveId(store, reference, settings.cwd);
  } catch (error) {
    if (reference !== "latest") throw error;
    const id = await (await import("../features/undo/renamed.ts")).latestBeforeRename(settings, store);
    if (!id) throw error;
    return id;
  }
}

async function openStrand(
  store: Store,
  settings: Settings,
  { resume, save, id: newId }: OpenOptions,
  notices: string[],
): Promise<Strand> {
  const { cwd } = settings;
  if (resume === undefined && newId !== undefined && (await hasStrand(store, newId)))
    throw new AgentError("usage", `There is a session ${newId} already. Resume it, or choose another id.`);
  if (resume === undefined) return Strand.begin(save === false ? new MemoryStore() : store, { cwd, id: newId });
  const id = await idToResume(store, resume, settings);
  const strand = await Strand.resume(save === false ? await copyToMemory(store, id) : store, id, (message) =>
    notices.push(message),
  );
  const before = strand.state.cwd ?? strand.header.cwd;
  if (before !== cwd) {
    notices.push(`This session was in ${before}. It carries on in ${cwd}.`);
    await strand.relocate(cwd);
    await strand.setState("cwd", cwd);
  }
  for (const text of strand.state.queued ?? []) notices.push(`Queued but never sent: ${text}`);
  await strand.setState("queued", null);
  return strand;
}

function trust({ root: { settings } }: FeatureContext): Feature {
  const load = () => import("./trust.ts");
  return {
    handlers: {
      trust_status: async () => (await load()).trustStatus(settings),
      async trust({ digest }) {
        (await load()).grantTrust(settings, digest);
        return null;
      },
    },
  };
}

export async function openSession(given: Settings, options: OpenOptions): Promise<Session> {
  const profile = given.safeMode ? undefined : given.config.shell.profile;
  const settings = profile ? await (await import("./profile.ts")).withProfile(given, profile) : given;
  const { cwd } = settings;
  const notices = [...settings.notices];
  const store = options.store ?? (await openStore(settings));
  const closeStore = (): Promise<void> | undefined => (options.store ? undefined : store.close());
  const strand = await openStrand(store, settings, options, notices).catch(async (error: unknown) => {
    await closeStore();
    throw error;
  });
  const kept = keepLimits(settings, strand.state.limits, options.host);
  const builtIn =
    options.hooks === false ? FEATURES.filter((make) => make !== hooks && make !== claudeHooks) : FEATURES;
  const session = new Session({
    ...kept,
    strand,
    spec: { name: "main", ...kept.limits?.spec, ...options.spec },
    hosted: options.host !== undefined,
    features: [...builtIn, trust, ...(options.features ?? []), ...(await diagnosis(settings))],
    interactive: options.interactive,
    singleTurn: options.singleTurn,
    save: options.save ?? true,
    onClosed: closeStore,
  });
  const model = session.selector ?? "";
  void session.emit({ type: "session", version: PROTOCOL_VERSION, id: strand.id, model, mode: session.mode, cwd });
  for (const notice of notices) session.notice(notice);
  return session.open();
}
