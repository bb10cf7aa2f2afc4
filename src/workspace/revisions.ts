/** The two ways to change a file: by edits, and by new content. */
import { messageOf } from "../protocol/failure.ts";
import { countLines } from "../system/lines.ts";
import { Change, type Draft } from "./change.ts";
import { missing } from "./read-file.ts";
import { rewrite, splice } from "./splice.ts";
import type { Workspace } from "./workspace.ts";

interface Edit {
  old_string?: string;
  new_string?: string;
  replace_all?: boolean;
}

const COMMENT = /^[ \t]*(?:\/\/|#|\{?\/\*|<!--|--|;|%|\(|\[|\.\.\.|\xe2\x80\xa6|…).{0,120}$/gm;
const OTHER_CODE = /\b(?:rest|remainder|remaining|existing|previous|original|other|everything else|unchanged)\b/i;
const LEFT_OUT = /\b(?:unchanged|(?:the )?same(?: as before)?|omitted|as before|as is|here)\W*$|\.\.\.|…|\xe2\x80\xa6/i;
const REST_OF_FILE = /\brest of (?:the )?(?:code|file|class|module|implementation)\W*$/i;
const KEPT_AS_IT_WAS = /\b(?:unchanged|unmodified|untouched|omitted|same|stays?|remains?|keep|kept)\b/i;
const ONLY_DOTS = /^[ \t]*(?:\/\/|#|\/\*|<!--|--)\s*(?:\.\.\.|…|\xe2\x80\xa6)\W*$/;

/** A comment that stands for code which was left out, such as `// ... rest unchanged`. */
const isPlaceholder = (line: string): boolean =>
  (OTHER_CODE.test(line) && LEFT_OUT.test(line)) || REST_OF_FILE.test(line);

/** One that may well do so. */
const isSuspect = (line: string): boolean =>
  (OTHER_CODE.test(line) && KEPT_AS_IT_WAS.test(line)) || ONLY_DOTS.test(line);

/** Where most of a file goes, a new comment that is only suspect counts too. */
function newPlaceholder(old: string, fresh: string): string | undefined {
  const share = countLines(fresh) / (countLines(old) || 1);
  const comments = share < 1 ? (fresh.match(COMMENT) ?? []) : [];
  const found = comments.find(
    (line) => isPlaceholder(line) || (share < 0.5 && isSuspect(line) && !old.includes(line.trim())),
  );
  return found && !old.match(COMMENT)?.some(isPlaceholder) ? found : undefined;
}

export function writing(workspace: Workspace, path: string, content: string): Change {
  return new Change(workspace, path, ({ file, unmask, quote }) => {
    const units = file.encodeNew(unmask(content));
    const placeholder = newPlaceholder(file.units, units);
    if (placeholder) {
      const quoted = JSON.stringify(quote(placeholder).trim());
      throw new Error(`Not written: ${quoted} would replace the code it stands for. Use edit, or send the full text.`);
    }
    return { units: rewrite(file.units, units) };
  });
}

function applyEdit(units: string, { old_string: from, new_string: to, replace_all }: Edit, draft: Draft) {
  if (from === undefined || to === undefined) throw new Error("Give both old_string and new_string.");
  if (from === to) throw new Error("old_string and new_string are the same.");
  const { file, unmask, quote } = draft;
  const replacement = { from: file.encode(unmask(from)), to: file.encodeNew(unmask(to)), all: replace_all ?? false };
  if (from === "" && units === "") return { units: replacement.to, count: 1, loose: false };
  if (replacement.from === "") throw new Error("old_string is empty. Give the text to replace, or use write.");
  return splice(units, replacement, quote);
}

export function editing(workspace: Workspace, args: Edit & { path: string; edits?: Edit[] }): Change {
  const { path, edits: listed = [] } = args;
  // Some models fill every field, so empty strings beside a list are no edit.
  const edits = listed.length === 0 || args.old_string || args.new_string ? [args, ...listed] : listed;
  return new Change(workspace, path, (draft) => {
    if (!draft.exists && edits[0]!.old_string) throw missing(workspace, workspace.resolve(path));
    let { units } = draft.file;
    const remarks = new Set<string>();
    for (const [index, edit] of edits.entries()) {
      try {
        const result = applyEdit(units, edit, draft);
        units = result.units;
        if (result.loose) remarks.add("The match was loose: it ignored indentation and trailing spaces.");
        if (result.count > 1) remarks.add(`Replaced ${result.count} matches.`);
      } catch (error) {
        const which = edits.length > 1 ? ` Edit ${index + 1} of ${edits.length} failed:` : "";
        throw new Error(`Nothing was changed.${which} ${messageOf(error)}`);
      }
    }
    if (draft.exists && units === draft.file.units) throw new Error("Nothing was changed: the file is so already.");
    return { units, remark: [...remarks].join(" ") };
  });
}
