import type { BunPlugin } from "bun";

export const bundlerPlugins: BunPlugin[] = [];
