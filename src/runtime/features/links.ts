import type { FeatureMaker } from "../session.ts";
import { lsp } from "./lsp.ts";
import { mcp } from "./mcp.ts";
import { web } from "./web.ts";

export { languageServers } from "./lsp.ts";

export const linksFeatures: FeatureMaker[] = [web, mcp, lsp];
