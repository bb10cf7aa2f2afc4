import * as v from "valibot";
import { described, list, positive, positiveCount, seconds, section } from "../fields.ts";

export const serverSections = {
  store: described("Where sessions are kept: a directory, sqlite:FILE or a postgres:// URL.", v.optional(v.string())),
  serve: section({
    host: described("The address to listen on.", v.optional(v.string(), "127.0.0.1")),
    port: described(
      "The port to listen on; 0 takes a free one.",
      v.optional(v.pipe(v.number(), v.integer(), v.minValue(0), v.maxValue(65_535)), 0),
    ),
    allowed_hosts: described("Names that the Host header may give, beside loopback ones.", list(v.string())),
    allowed_origins: described("Web origins that may call the server.", list(v.string())),
    max_sessions: described("Sessions loaded at once.", v.optional(positiveCount, 1000)),
    max_watchers: described("Event streams open at once.", v.optional(positiveCount, 10_000)),
    max_body_mb: described("Megabytes in one request.", v.optional(positive, 16)),
    idle_timeout: described("Seconds after which an unused session is unloaded.", v.optional(seconds, 1800)),
    drain_timeout: described("Seconds that running turns get to finish at shutdown.", v.optional(seconds, 10)),
  }),
};
