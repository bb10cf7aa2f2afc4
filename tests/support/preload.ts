import { setDefaultTimeout } from "bun:test";

// A limit on hangs, not a measure of speed.
setDefaultTimeout(60_000);
