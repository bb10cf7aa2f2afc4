import { loadSettings } from "../../src/config/settings.ts";
import { Gate } from "../../src/policy/gate.ts";
import { Grants } from "../../src/policy/grants.ts";
import type { Mode } from "../../src/protocol/agents.ts";
import type { Box } from "../support/box.ts";

export const settingsIn = (box: Box, overrides: any = {}, trust = false) =>
  loadSettings({ cwd: box.project, env: box.env, overrides, trust });

/** Gives verdicts. It runs nothing. */
export function judgeIn(box: Box, overrides: any = {}, trust = false) {
  const settings = settingsIn(box, overrides, trust);
  const gate = new Gate(settings, new Grants(settings));
  return (command: string, mode: Mode = "accept-edits") =>
    gate.judge({ tool: "bash", args: { command }, effects: { command } }, mode);
}

/** Made up, and put together here so that no scanner takes this file for a leak. */
export const TOKEN = ["ghp", "Zx81kLmQ4vB7nT2cW9yH5dF3gJ6sA0pRuE1o"].join("_");
