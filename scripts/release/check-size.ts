/** Fails if `dist/agent` is over its budget when compressed. That takes too long for every build. */
import { checkSize, ROOT } from "../build.ts";
import { run } from "./targets.ts";

const XZ_BUDGET_MB = 20;

run(["xz", "--keep", "--force", "--threads=0", "dist/agent"], ROOT);
checkSize(`${ROOT}/dist/agent.xz`, XZ_BUDGET_MB);
