// A real OpenID Connect provider on loopback, for the tests of single sign-on. It prints its issuer URL.
// It answers 503 until the test has registered Parley, and the test steers it through /test/.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { json, text } from "node:stream/consumers";

const { default: Provider } = createRequire(`${process.env.PARLEY_TEST_OIDC}/`)("oidc-provider");

const state = { people: {}, down: false, refreshes: 0, tokens: [] };
let provider;
let serveProvider;

function register({ redirect, secret }) {
  const key = generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ format: "jwk" });
  const client = { id_token_signed_response_alg: "ES256", redirect_uris: [redirect] };
  provider = new Provider(issuer, {
    clients: [
      { ...client, client_id: "parley", client_secret: secret, grant_types: ["authorization_code", "refresh_token"] },
      { ...client, client_id: "mcp-client", token_endpoint_auth_method: "none" },
    ],
    jwks: { keys: [key] },
    cookies: { keys: [randomUUID()] },
    claims: { openid: ["sub"], profile: ["name"], groups: ["groups"] },
    findAccount: (_, sub) => state.people[sub] && { accountId: sub, claims: () => ({ sub, ...state.people[sub] }) },
    extraTokenClaims: (_, token) => token.resourceServer && { groups: state.people[token.accountId].groups },
    pkce: { required: () => true },
    // The harshest setting: a refresh token works once, and its second use revokes the grant.
    rotateRefreshToken: true,
    // The package's own pages load a font from the internet.
    renderError: (ctx, out) => Object.assign(ctx, { body: out }),
    features: {
      devInteractions: { enabled: false },
      rpInitiatedLogout: { enabled: false },
      resourceIndicators: {
        getResourceServerInfo: (_, audience) => ({ audience, scope: "mcp", accessTokenFormat: "jwt", jwt: { sign: { alg: "ES256" } } }),
      },
    },
  });
  provider.on("grant.success", (ctx) => {
    if (ctx.oidc.params.grant_type === "refresh_token") state.refreshes++;
    state.tokens.push(...["access_token", "refresh_token", "id_token"].flatMap((name) => ctx.body[name] ?? []));
  });
  serveProvider = provider.callback();
}

/** One page asks who is there, and takes that for their consent too. */
async function interact(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  if (request.method === "GET") {
    response.setHeader("Content-Type", "text/html");
    return response.end(`<main>Who are you?<form method="post"><input name="login"><button>Allow</button></form></main>`);
  }
  const accountId = new URLSearchParams(await text(request)).get("login");
  if (!state.people[accountId]) return provider.interactionFinished(request, response, { error: "access_denied" });
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  if (params.resource) grant.addResourceScope(params.resource, "mcp");
  return provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}

async function steer(request, response) {
  const { client, people, down = state.down } = await json(request);
  if (client) register(client);
  Object.assign(state.people, people);
  state.down = down;
  response.end(JSON.stringify(state));
}

const server = createServer((request, response) => {
  if (request.url === "/test/") return steer(request, response);
  if (!provider || state.down) return response.writeHead(503).end();
  return (request.url.startsWith("/interaction/") ? interact : serveProvider)(request, response);
});
await once(server.listen(0, "127.0.0.1"), "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
console.log(issuer);
