/** What a sandboxed program may do. Paths exist, and have their links resolved. */
export interface Confinement {
  writable: string[];
  /** Read-only, even inside what is writable. */
  sealed: string[];
  /** Neither readable nor writable. */
  hidden: string[];
  /** Readable, even inside what is hidden. */
  shown: string[];
  network: boolean;
}

/** The first argument that makes the binary a launcher: `agent __sandbox CONFINEMENT PROGRAM ARGS…`. */
export const LAUNCHER = "__sandbox";
