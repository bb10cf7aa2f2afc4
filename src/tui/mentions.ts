import { statSync } from "node:fs";
import { resolve } from "node:path";

const IMAGE = /^\/.*\.(?:png|jpe?g|gif|webp)$/i;

function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** The files that a message names with `@`. Punctuation after a name is not part of it, unless the file has it. */
export function mentionedFiles(text: string, cwd: string): string[] {
  const files = [...text.matchAll(/(?<=^|\s)@(?:"([^"\n]+)"|(\S+))/g)].flatMap(([, quoted, bare = ""]) => {
    const names = quoted ? [quoted] : [bare, bare.replace(/[.,;:!?)]+$/, "")];
    return names.find((name) => isFile(resolve(cwd, name))) ?? [];
  });
  return [...new Set(files)];
}

/** A file that is dropped on a terminal arrives as a paste of its path, quoted for a shell. */
export function droppedImage(pasted: string): string | undefined {
  const path = pasted
    .trim()
    .replace(/^(['"])(.*)\1$/, "$2")
    .replaceAll("\\ ", " ");
  return IMAGE.test(path) && isFile(path) ? path : undefined;
}
