import manifest from "../../package.json";

/** Defined by the build; absent when the program runs from source. */
declare const BUILD_COMMIT: string | undefined;

export const VERSION = manifest.version;
export const COMMIT = typeof BUILD_COMMIT === "string" ? BUILD_COMMIT : "source";

/** The command line that starts this program again. */
export function selfCommand(): string[] {
  return Bun.isStandaloneExecutable ? [process.execPath] : [process.execPath, `${import.meta.dir}/../main.ts`];
}
