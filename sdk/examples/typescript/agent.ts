// A support agent, traced as usual. The lines marked "+" are all that Vetloop adds or changes.
// Keep the `runId` that `reply` returns, and call `rate(runId, false, "I wanted an exchange.", "u-9")`.
import { openai } from "@ai-sdk/openai";
import { OpenTelemetry } from "@ai-sdk/otel";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { generateText, isStepCount, type ModelMessage, registerTelemetry, tool } from "ai";
import { z } from "zod";
import * as payments from "./payments.js";
import { enrichSpan, type Task, turn } from "./vetloop.js"; // +

export const provider = new NodeTracerProvider({ spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())] });
provider.register();
registerTelemetry(new OpenTelemetry({ enrichSpan })); // +

export function reply(task: Task, history: ModelMessage[], pay = payments.refund) { // +
  const refund = tool({ description: "Refund an order.", inputSchema: z.object({ order: z.number() }), execute: pay });
  const messages: ModelMessage[] = [...history, { role: "user", content: task.task }];
  return turn(task, "You help customers with their orders.", async (instructions) => { // +
    const model = openai.chat("gpt-4o-mini");
    return (await generateText({ model, instructions, messages, tools: { refund }, stopWhen: isStepCount(5) })).text;
  }); // +
}
