import { existsSync } from "node:fs";
import { AgentError } from "../protocol/failure.ts";
import { readText } from "./files.ts";
import type { Environment } from "./paths.ts";

/** Where Debian and Alpine, Red Hat, SUSE, and macOS and the BSDs keep the system's certificates. */
const SYSTEM_STORES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
];

function certificatesIn(file: string | undefined): string[] {
  return (file && readText(file)?.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g)) || [];
}

/** The certificates that this machine and its user trust, beside those built into the runtime. */
export function privateAuthorities(env: Environment, caFile: string | undefined): string[] {
  const own = certificatesIn(caFile);
  if (caFile && own.length === 0)
    throw new AgentError("config", `network.ca_file: ${caFile} is missing, or holds no PEM certificate.`);
  return [
    ...own,
    ...certificatesIn(env.NODE_EXTRA_CA_CERTS),
    ...certificatesIn(env.SSL_CERT_FILE || SYSTEM_STORES.find(existsSync)),
  ];
}
