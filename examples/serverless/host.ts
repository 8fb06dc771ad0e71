// Stands in for a serverless platform, on a free port of this machine.

import { serve } from "@hono/node-server";
import { app } from "./agent.ts";

// The agent can register only once its address is known.
const handler = Promise.withResolvers<(request: Request) => Promise<Response>>();

serve({ hostname: "127.0.0.1", port: 0, fetch: async (request) => (await handler.promise)(request) }, async ({ port }) => {
  const endpoint = `http://127.0.0.1:${port}`;
  handler.resolve(await app.handler(endpoint));
  console.log(`reminders is serving at ${endpoint}`);
});
