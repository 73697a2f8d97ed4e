// A backend that answers at once, behind the TypeScript middleware on Node's http.
import { createServer } from "node:http";
import { performance } from "node:perf_hooks";
import process from "node:process";
import { Client, holdOf, meter } from "../../clients/typescript/dist/index.js";

const ANSWER = JSON.stringify({
  choices: [{ index: 0, message: { role: "assistant", content: "Word." }, finish_reason: "stop" }],
  usage: { prompt_tokens: 10, completion_tokens: 10, total_tokens: 20 },
});

function complete(req, res) {
  res.setHeader("Handler-Entered", Math.round((performance.timeOrigin + performance.now()) * 1000));
  res.setHeader("Content-Type", "application/json");
  holdOf(req).report(30);
  res.end(ANSWER);
}

const metered = meter(new Client(), { price: () => ({ maxCost: 100, scopes: ["inference"] }) });
const server = createServer((req, res) => metered(req, res, () => complete(req, res)));
server.keepAliveTimeout = 120_000;
server.listen(Number(process.env.PORT), "127.0.0.1");
