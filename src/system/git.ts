/** Git for looking: it takes no lock, and obeys no repository that a project carries among its files. */
export const READ_ONLY_GIT = [
  "git",
  "--no-optional-locks",
  "-c",
  "core.fsmonitor=false",
  "-c",
  "safe.bareRepository=explicit",
];
