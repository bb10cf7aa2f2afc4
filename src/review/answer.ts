/** What reviewers and verifiers answer. A reader throws rather than drop a finding that it cannot understand. */
import { jsonIn } from "../context/answer.ts";
import { AgentError } from "../protocol/failure.ts";
import { isObject, type FromSchema, type Json, type JsonObject } from "../protocol/json.ts";
import { CONFIDENCES, SEVERITIES, type Claim } from "../protocol/review.ts";
import { conform } from "../system/conform.ts";
import { clip, oneLine } from "../system/text.ts";

const MOST_FINDINGS = 500;
const LONGEST_TEXT = 4000;

const FINDING = {
  type: "object",
  properties: { severity: { enum: SEVERITIES }, confidence: { enum: CONFIDENCES } },
  required: ["severity"],
} as const;
const ANSWER = { properties: { findings: { type: "array", items: FINDING } }, required: ["findings"] } as const;

const VERDICT = {
  type: "object",
  properties: { id: { type: "integer" }, verdict: { enum: ["confirmed", "refuted", "unresolved"] } },
  required: ["id", "verdict"],
} as const;
const VERDICTS = { properties: { verdicts: { type: "array", items: VERDICT } }, required: ["verdicts"] } as const;

export interface Opinion {
  summary: string;
  claims: Claim[];
  tests: string[];
}

/** Only the last object with `key` counts: an earlier one may be quoted from the repository. */
function lastObject(answer: string, key: string): JsonObject {
  const mention = answer.lastIndexOf(`"${key}"`);
  const value = jsonIn(answer.slice(Math.max(0, answer.lastIndexOf("\n```", mention))));
  if (isObject(value)) return value;
  throw new AgentError("usage", "It does not end with a valid JSON object.");
}

function textOf(value: Json | undefined): string {
  const parts = typeof value === "object" && value ? Object.values(value).map(textOf) : [String(value ?? "")];
  return clip(parts.join("\n").trim(), LONGEST_TEXT);
}

function claimOf(found: JsonObject): Claim {
  const { severity, confidence = "medium" } = found as FromSchema<typeof FINDING>;
  const line = parseInt(textOf(found.line));
  return {
    title: oneLine(textOf(found.title), 200) || "Untitled",
    severity,
    category: oneLine(textOf(found.category), 60),
    file: textOf(found.file) || null,
    line: line > 0 ? line : null,
    evidence: textOf(found.evidence),
    recommendation: textOf(found.recommendation),
    confidence,
  };
}

export function readOpinion(answer: string): Opinion {
  const { summary, findings, tests } = conform(ANSWER, lastObject(answer, "findings"));
  const found = findings as JsonObject[];
  if (found.length > MOST_FINDINGS) throw new AgentError("usage", `It has over ${MOST_FINDINGS} findings.`);
  const sentences = [tests].flat().map((test) => oneLine(textOf(test), 400));
  return { summary: textOf(summary), claims: found.map(claimOf), tests: sentences };
}

export function readVerdicts(answer: string): (FromSchema<typeof VERDICT> & { reason: string })[] {
  const verdicts = conform(VERDICTS, lastObject(answer, "verdicts")).verdicts as JsonObject[];
  return verdicts.map((one) => ({ ...(one as FromSchema<typeof VERDICT>), reason: textOf(one.reason) }));
}
