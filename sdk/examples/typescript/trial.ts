// Runs a trial that was opened on the Trials page, with a stub for the refund: npx tsx trial.ts TRIAL_ID
// It exits with 0 only if the trial passed.
import type { ModelMessage } from "ai";
import { provider, reply } from "./agent.js";
import { api, guidance } from "./vetloop.js";

const trial = Number(process.argv[2]), params = { path: { trial } };
for (let work; (work = (await api.GET("/trials/{trial}/assignments", { params })).data)?.length; ) {
  for (const { attempt, arm, earlier_turns = [], case: one } of work) {
    const { tenant, user, task_type, features } = one;
    const scope = { trial, arm, tenant, user, task_type, features, conversation_id: crypto.randomUUID() };
    const history = [...(one.history ?? [])] as ModelMessage[], turns = one.turns?.length ? one.turns : [one.task];
    const run = { task: one.task, output: "", guidance_ids: [] as string[] };
    const calls: { tool: string; arguments: { order: number } }[] = [];
    const stub = async (input: { order: number }) => (calls.push({ tool: "refund", arguments: input }), "Refunded.");
    for (const task of earlier_turns) await guidance({ ...scope, task }); // So that their advice lasts.
    for (const task of turns) {
      const { answer, guidanceIds } = await reply({ ...scope, task }, history, stub);
      history.push({ role: "user", content: task }, { role: "assistant", content: answer });
      run.output = answer;
      run.guidance_ids.push(...guidanceIds);
    }
    await provider.forceFlush();
    const body = { attempt, run, calls, watched: ["refund"], turns: turns.length };
    const { error } = await api.POST("/trials/{trial}/runs", { params, body });
    if (error) throw new Error("The run was refused", { cause: error });
  }
}
process.exitCode = (await api.GET("/trials/{trial}", { params })).data?.verdict === "passed" ? 0 : 1;
