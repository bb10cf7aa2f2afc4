import type { Model } from "../models/model.ts";
import { AgentError } from "../protocol/failure.ts";
import type { Session } from "./session.ts";

/** The model that a selector names or, without one, the only one that can be found. */
export async function chooseModel(_session: Session, _selector: string | undefined): Promise<Model> {
  throw new AgentError("config", "No model is available.");
}
