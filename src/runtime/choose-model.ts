import { basename, resolve } from "node:path";
import { isOutsideAgent } from "../links/outside/agent.ts";
import type { GgufServer } from "../models/gguf.ts";
import type { Model } from "../models/model.ts";
import { findProvider } from "../models/provider.ts";
import { resolveProfile, type Choice } from "../models/resolve.ts";
import { parseSelector, type Selector } from "../models/selector.ts";
import { expandHome } from "../system/paths.ts";
import { RemoteModel } from "../wires/remote-model.ts";
import type { Session } from "./session.ts";

/** What a session and its children share, so that each server is started, and each notice given, once. */
interface Shared {
  models: Map<string, Promise<Model>>;
  servers: Map<string, GgufServer>;
}

const shared = new WeakMap<Session, Shared>();
const sharedBy = ({ root }: Session): Shared => shared.getOrInsert(root, { models: new Map(), servers: new Map() });

/** Servers name models after their files too, as in `llamacpp/qwen.gguf`. */
function isModelFile({ target, name }: Selector): boolean {
  return /\.gguf$/i.test(target) && (name === undefined || /^[./~]/.test(target));
}

async function openRemote({ settings, root }: Session, choice: Choice): Promise<Model> {
  return new RemoteModel(settings, await resolveProfile(settings, choice, (message) => root.notice(message)));
}

async function openModelFile(session: Session, { target, effort }: Selector): Promise<Model> {
  const { settings } = session.root;
  const path = resolve(settings.cwd, expandHome(target, settings.dirs.home));
  const { GgufServer } = await import("../models/gguf.ts");
  const { servers } = sharedBy(session);
  const server = servers.getOrInsertComputed(path, () => {
    const started = new GgufServer(settings, path, (text) => session.root.notice(text, "info"));
    // Choosing the file again then starts another.
    void started.exited.then(() => servers.delete(path) && forgetModels(session));
    return started;
  });
  const provider = await server.ready;
  const model = await openRemote(session, { provider, name: basename(path), effort });
  model.info.selector = effort ? `${path}@${effort}` : path;
  return model;
}

async function openModel(session: Session, selector: Selector): Promise<Model> {
  if (isOutsideAgent(selector.target)) {
    const { OutsideModel } = await import("./interop/outside-model.ts");
    return new OutsideModel(session.root, selector);
  }
  if (isModelFile(selector)) return openModelFile(session, selector);
  const { settings } = session;
  const { vendor, target, name, effort } = selector;
  const provider = findProvider(settings, vendor);
  if (provider && name) return openRemote(session, { provider, name, effort });
  if (!provider && /\.gguf$/i.test(target)) return openModelFile(session, selector);
  const { defaultModel, unknownVendor } = await import("../models/find-model.ts");
  if (!provider) throw unknownVendor(settings, vendor, target);
  return openModel(session, { ...parseSelector(await defaultModel(settings, provider)), effort });
}

/** The model that a selector names or, without one, the only one that can be found. */
export async function chooseModel(session: Session, selector: string | undefined): Promise<Model> {
  const text = selector?.trim() || (await (await import("../models/find-model.ts")).discoverModel(session.settings));
  const { models } = sharedBy(session);
  try {
    return await models.getOrInsertComputed(text, () => openModel(session, parseSelector(text)));
  } catch (error) {
    models.delete(text);
    throw error;
  }
}

/** For when what a selector means has changed. Models in use stay as they are. */
export function forgetModels(session: Session): void {
  sharedBy(session).models.clear();
}

/** Stops the servers that were started for a session and its children. */
export async function releaseModels(session: Session): Promise<void> {
  await Promise.all([...(shared.get(session)?.servers.values() ?? [])].map((server) => server.stop()));
}
