// LemonLDAP::NG's portal from Debian's packages, as an OpenID provider with its own demonstration accounts.

import { generateKeyPairSync } from "node:crypto";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import path from "node:path";

import { scratch, start } from "./support.js";

const STATE = "/var/lib/lemonldap-ng";

/** Starts a portal at `issuer` that knows one client. */
export async function startPortal(issuer, { id, secret, redirectUri }) {
  const directory = await scratch();
  const packaged = async (file) => (await readFile(file, "utf8")).replaceAll(STATE, directory);
  for (const name of ["conf", "cache", "sessions/lock", "psessions/lock", "notifications"]) {
    await mkdir(path.join(directory, name), { recursive: true });
  }
  const keys = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const client = {
    ClientID: id,
    ClientSecret: secret,
    RedirectUris: redirectUri,
    IDTokenSignAlg: "RS256",
    BypassConsent: 1,
    RefreshToken: 1,
  };
  const config = {
    ...JSON.parse(await packaged(`${STATE}/conf/lmConf-1.json`)),
    portal: issuer,
    domain: new URL(issuer).hostname,
    key: "for tests",
    registerDB: "Null",
    passwordDB: "Null",
    issuerDBOpenIDConnectActivation: 1,
    oidcServiceKeyIdSig: "one",
    oidcServicePrivateKeySig: keys.privateKey.export({ type: "pkcs1", format: "pem" }),
    oidcServicePublicKeySig: keys.publicKey.export({ type: "spki", format: "pem" }),
    oidcRPMetaDataOptions: { [id]: Object.fromEntries(Object.entries(client).map(([name, value]) => [`oidcRPMetaDataOptions${name}`, value])) },
    oidcRPMetaDataExportedVars: { [id]: { name: "cn", email: "mail", groups: "groups;array" } },
  };
  await writeFile(path.join(directory, "conf/lmConf-1.json"), JSON.stringify(config));
  const ini = path.join(directory, "lemonldap-ng.ini");
  await writeFile(ini, await packaged("/etc/lemonldap-ng/lemonldap-ng.ini"));

  const app = "use Lemonldap::NG::Portal::Main; Lemonldap::NG::Portal::Main->run({})";
  // Its server answers one connection at a time, so one that a browser opens ahead must not hold it.
  const args = ["--listen", new URL(issuer).host, "--timeout", "1", "--no-default-middleware", "-e", app];
  await start("/usr/bin/plackup", args, { cwd: directory, env: { HOME: directory, LLNG_DEFAULTCONFFILE: ini }, ready: /Accepting connections at (\S+)/ });
}
