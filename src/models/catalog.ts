/** Reads the catalog that `catalog-format.ts` writes, parsing only the lines that are asked for. */
import { join } from "node:path";
import { EFFORTS, type Effort, type WireName } from "../protocol/models.ts";
import { readText } from "../system/files.ts";
import type { Directories } from "../system/paths.ts";
import EMBEDDED from "./catalog.txt" with { type: "text" };
import { plainId } from "./families.ts";
import type { Modality, Price } from "./model.ts";

export interface CatalogProvider {
  name: string;
  wire: WireName;
  /** It may hold `${VARIABLE}`. Undefined where the vendor has no API that we speak, or the source names none. */
  url: string | undefined;
  keys: string[];
  /** The lines of its models, each after a line feed. */
  readonly lines: string;
}

export interface CatalogModel {
  name: string;
  window: number | undefined;
  outputLimit: number | undefined;
  modalities: Modality[];
  price: Price | undefined;
  reasons: boolean;
  efforts: Effort[];
  takesBudget: boolean;
  takesSwitch: boolean;
  needsReasoningBack: boolean;
  deprecated: boolean;
  wire: WireName | undefined;
  url: string | undefined;
}

/** A shorter common start says nothing of two models. */
const MIN_FAMILY_NAME_LENGTH = 4;
/** Starts the lines of a provider that the build has compressed. */
export const PACKED = "\x1f";
const VERSION = /^[^:]*/;

export const refreshedCatalogPath = (dirs: Directories): string => join(dirs.data, "catalog.txt");

function lineOf(text: string, name: string): string | undefined {
  const start = text.indexOf(`\n${name}\t`) + 1;
  return start > 0 ? text.slice(start, text.indexOf("\n", start)) : undefined;
}

function parsePrice(field: string): Price {
  const [base, ...tiers] = field.split(";").map((tier) => {
    const [input = 0, output = 0, cache_read, cache_write, above = 0] = tier
      .split(",")
      .map((text) => (text ? Number(text) : undefined));
    return { input, output, cache_read, cache_write, above };
  });
  return { ...base!, tiers };
}

function parseModel(line: string): CatalogModel {
  const [name = "", window, output, flags = "", price, wire, url] = line.split("\t");
  return {
    name,
    window: Number(window) || undefined,
    outputLimit: Number(output) || undefined,
    modalities: (["image", "pdf", "audio"] as const).filter((modality) => flags.includes(modality[0]!)),
    price: price ? parsePrice(price) : undefined,
    reasons: flags.includes("r"),
    efforts: EFFORTS.filter((_, index) => flags.includes(String(index))),
    takesBudget: flags.includes("b"),
    takesSwitch: flags.includes("t"),
    needsReasoningBack: flags.includes("c"),
    deprecated: flags.includes("d"),
    wire: (wire as WireName) || undefined,
    url,
  };
}

export function findModel({ lines }: CatalogProvider, name: string): CatalogModel | undefined {
  const line = lineOf(lines, name);
  return line === undefined ? undefined : parseModel(line);
}

export function modelsOf({ lines }: CatalogProvider): CatalogModel[] {
  return lines.split("\n").filter(Boolean).map(parseModel);
}

/** The model whose id starts most like this unknown one; of several the last, which is usually the newest. */
export function closestRelative({ lines }: CatalogProvider, name: string): CatalogModel | undefined {
  for (let length = name.length; length >= name.lastIndexOf("/") + 1 + MIN_FAMILY_NAME_LENGTH; length--) {
    const start = lines.lastIndexOf(`\n${name.slice(0, length)}`) + 1;
    if (start > 0) return parseModel(lines.slice(start, lines.indexOf("\n", start)));
  }
  return undefined;
}

export class Catalog {
  readonly #text: string;
  readonly #index: string;

  constructor(text: string) {
    this.#text = text;
    this.#index = text.slice(0, text.indexOf("\n\n") + 1);
  }

  provider(name: string): CatalogProvider | undefined {
    const line = lineOf(this.#index, name);
    return line === undefined ? undefined : this.#parseProvider(line);
  }

  providers(): CatalogProvider[] {
    return this.#index
      .split("\n")
      .slice(1, -1)
      .map((line) => this.#parseProvider(line));
  }

  namesKey(variable: string): boolean {
    for (let at = this.#index.indexOf(variable); at >= 0; at = this.#index.indexOf(variable, at + 1)) {
      if (/^[\t,][\t,]$/.test(this.#index[at - 1]! + this.#index[at + variable.length])) return true;
    }
    return false;
  }

  #parseProvider(line: string): CatalogProvider {
    const [name = "", wire, url, keys, offset, length] = line.split("\t");
    const start = this.#index.length + Number(offset);
    let lines = this.#text.slice(start, start + Number(length));
    return {
      name,
      wire: (wire as WireName) || "openai-chat",
      url: url || undefined,
      keys: keys ? keys.split(",") : [],
      get lines() {
        if (lines.startsWith(PACKED)) lines = Bun.zstdDecompressSync(Buffer.from(lines.slice(1), "latin1")).toString();
        return lines;
      },
    };
  }
}

/** The maker's own row for a model that a reseller names with a prefix or a suffix. */
export function makersModel(maker: string, id: string): CatalogModel | undefined {
  const provider = new Catalog(EMBEDDED).provider(maker);
  const plain = `-${plainId(id)}-`;
  // What follows may be a date or a region, but not more of a version.
  const isNamed = ({ name }: CatalogModel): boolean => new RegExp(`-${plainId(name)}-(?!\\d-)`).test(plain);
  const named = provider ? modelsOf(provider).filter(isNamed) : [];
  return named.sort((a, b) => b.name.length - a.name.length)[0];
}

const loaded = new WeakMap<Directories, Catalog>();

/** The one that `agent models --refresh` saved, if it is in this version's format, and otherwise the embedded one. */
export function catalogFor(dirs: Directories): Catalog {
  return loaded.getOrInsertComputed(dirs, () => {
    const saved = readText(refreshedCatalogPath(dirs));
    return new Catalog(saved && VERSION.exec(saved)?.[0] === VERSION.exec(EMBEDDED)?.[0] ? saved : EMBEDDED);
  });
}
