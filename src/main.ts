import { LAUNCHER } from "./policy/sandbox/confinement.ts";

const argv = process.argv.slice(2);
// A sandboxed command starts through this binary, and must not pay for loading the rest of it.
if (argv[0] === LAUNCHER) (await import("./policy/sandbox/landlock.ts")).launch(argv.slice(1));
const { dispatch } = await import("./cli/dispatch.ts");
process.exit(await dispatch(argv, process.env));
