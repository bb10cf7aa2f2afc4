/** Runs the command after it as an older kernel or a strict container would: Landlock's system calls do not exist. */
import { forgoNewPrivileges, installFilter } from "../../src/policy/sandbox/landlock.ts";

forgoNewPrivileges();
installFilter([
  [0x20, 0, 0, 0],
  [0x15, 0, 1, 444],
  [0x06, 0, 0, 0x50000 | 38],
  [0x06, 0, 0, 0x7fff0000],
]);
process.execve!(process.argv[2]!, process.argv.slice(2), process.env);
