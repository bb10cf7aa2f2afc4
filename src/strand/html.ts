import { AgentError } from "../protocol/failure.ts";
import type { WholeStrand } from "./tree.ts";

export function htmlPage(_strand: WholeStrand): string {
  throw new AgentError("unsupported", "HTML export is not available.");
}
