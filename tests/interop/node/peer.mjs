// Reads one JSON job on standard input, and prints its JSON result. It opens no connection.
import { createPublicKey } from "node:crypto";
import { json } from "node:stream/consumers";

import { fetch as signedFetch } from "@hellocoop/httpsig";
import { createVerifier, httpbis } from "http-message-signatures";

const jobs = {
  async sign({ url, ...options }) {
    const { headers } = await signedFetch(url, { ...options, dryRun: true });
    return Object.fromEntries(headers);
  },
  verify({ jwk, request, response }) {
    const verify = createVerifier(createPublicKey({ key: jwk, format: "jwk" }), "ed25519");
    return httpbis.verifyMessage({ keyLookup: async () => ({ verify }) }, response, request);
  },
};

const { job, ...input } = await json(process.stdin);
console.log(JSON.stringify(await jobs[job](input)));
