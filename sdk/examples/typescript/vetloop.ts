// Makes each turn one run, and fetches its guidance. If the server is down, the agent waits a second at most,
// and goes on with the last live prompt and no advice.
import { AsyncLocalStorage } from "node:async_hooks";
import { type Attributes, SpanStatusCode, trace } from "@opentelemetry/api";
import createClient from "openapi-fetch";
import type { components, paths } from "./schema.js";

export type Task = components["schemas"]["Task"];
const { VETLOOP_URL, VETLOOP_PROJECT = "default", VETLOOP_API_KEY } = process.env;
export const api = createClient<paths>({
  baseUrl: `${VETLOOP_URL}/v1`,
  headers: { "X-Vetloop-Project": VETLOOP_PROJECT, Authorization: VETLOOP_API_KEY && `Bearer ${VETLOOP_API_KEY}` },
});
let livePrompt = "";
// Children are exported before their root, so every span says whose guidance it had.
const thisTurn = new AsyncLocalStorage<Attributes>();
export const enrichSpan = () => thisTurn.getStore();

export async function guidance(body: Task) {
  const hurry = body.trial ? {} : { params: { query: { wait_s: 0.6 } }, signal: AbortSignal.timeout(1000) };
  const { data, error } = await api.POST("/guidance", { body, ...hurry }).catch((error) => ({ data: undefined, error }));
  if (body.trial && (!data || data.warning)) throw new Error("A trial needs its whole guidance", { cause: error });
  if (!data) console.warn("Going on without guidance:", error);
  else if (!body.trial) livePrompt = (data.fallback ?? data).prompt;
  return { ids: data ? [data.id] : [], prompt: data?.prompt ?? livePrompt, advice: data?.text ?? "" };
}

export async function turn(task: Task, ownPrompt: string, act: (instructions: string) => Promise<string>) {
  const { ids, prompt, advice } = await guidance(task);
  const attributes = {
    "vetloop.guidance_ids": ids,
    "vetloop.task": task.task,
    "vetloop.conversation_id": task.conversation_id ?? undefined,
    "vetloop.tenant": task.tenant ?? undefined,
    "vetloop.user": task.user ?? undefined,
  };
  return trace.getTracer("agent").startActiveSpan("turn", { attributes }, async (span) => {
    try {
      const answer = await thisTurn.run({ "vetloop.guidance_ids": ids }, act, `${prompt || ownPrompt}\n\n${advice}`.trim());
      return { answer, runId: span.spanContext().traceId, guidanceIds: ids };
    } catch (error) {
      span.setStatus({ code: SpanStatusCode.ERROR, message: String(error) });
      throw error;
    } finally {
      span.end();
    }
  });
}

/** Whether the rating was stored. Nothing queues one that was not. */
export async function rate(run_id: string, good: boolean, reason?: string, rater?: string) {
  const body = { run_id, source: "customer", dimension: "rating", value: Number(good), reason, rater } as const;
  return api.POST("/scores", { body, signal: AbortSignal.timeout(5000) }).then(({ response }) => response.ok, () => false);
}
