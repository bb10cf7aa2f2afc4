/** Real outside agents in a box, with the box's scripted model behind them. */
import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import type { Box } from "../../support/box.ts";
import { counterpart, lacksCounterpart, NODE_DIRECTORY } from "../counterparts.ts";

export const lacksAgents = () => lacksCounterpart("agents", "codex-acp");

/** After this, `acp/codex`, `acp/claude` and `codex-cli` work in the box. */
export function useRealAgents(box: Box) {
  box.env.PATH = [NODE_DIRECTORY, dirname(counterpart("agents", "codex")), box.env.PATH].join(":");
  // Beside the home: Codex does not want its own folder inside TMPDIR.
  box.env.TMPDIR = box.path("../scratch");
  mkdirSync(box.env.TMPDIR);
  box.env.CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC = "1";
  box.write(
    "~/.codex/config.toml",
    `model = "mock"
model_provider = "mock"
check_for_update_on_startup = false
# Its sandbox puts mount points, such as .git, in every folder that it may write.
[sandbox_workspace_write]
exclude_slash_tmp = true
[analytics]
enabled = false
[features]
plugins = false
apps = false
[model_providers.mock]
name = "mock"
base_url = "${box.model.url}/v1"
wire_api = "responses"
`,
  );
}
