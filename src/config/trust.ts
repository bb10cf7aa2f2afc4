import type { Directories } from "../system/paths.ts";

export class Trust {
  readonly #forThisRun: boolean;

  constructor(_dirs: Directories, _root: string, forThisRun: boolean) {
    this.#forThisRun = forThisRun;
  }

  /** Whether the user trusts this project file with exactly this content. */
  covers(_path: string, _content: string | Uint8Array): boolean {
    return this.#forThisRun;
  }
}
