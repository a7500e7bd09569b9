// An OAuth client provider for the official TypeScript SDKs.

import { serve } from "./support.js";

const host = await serve();
host.server.on("request", (_, response) => response.end("Connected."));

/** What a host keeps about its connection. */
export function oauthStore(name) {
  const kept = {};
  const slot = (key) => [() => kept[key], (value) => void (kept[key] = value)];
  const [clientInformation, saveClientInformation] = slot("client");
  const [tokens, saveTokens] = slot("tokens");
  const [codeVerifier, saveCodeVerifier] = slot("verifier");
  const [discoveryState, saveDiscoveryState] = slot("discovery");
  const [authorizationUrl, redirectToAuthorization] = slot("url");
  const redirectUrl = `${host.origin}/callback`;
  return {
    clientMetadata: { client_name: name, redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
    invalidateCredentials: (what) => delete kept[what],
    redirectUrl, authorizationUrl, redirectToAuthorization, clientInformation, saveClientInformation,
    tokens, saveTokens, codeVerifier, saveCodeVerifier, discoveryState, saveDiscoveryState,
  };
}
