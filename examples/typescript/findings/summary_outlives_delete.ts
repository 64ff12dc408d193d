// @voltagent/core: a deleted conversation's summary is sent for the id's next holder. Summaries are
// also kept in a map of the process, by conversation id, and no delete reaches it.
// Exits 1 if the fault is there, and 0 if not.
import { MockLanguageModelV3 } from "ai/test";

process.env.NODE_ENV = "production"; // In any other mode, VoltAgent downloads a list of models.
const { Agent, InMemoryStorageAdapter, Memory } = await import("@voltagent/core");

function saying(text: string) {
  const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
  const reply = { content: [{ type: "text", text }], finishReason: { unified: "stop" }, usage };
  return new MockLanguageModelV3({ doGenerate: { ...reply, warnings: [] } as never });
}

// Three turns of one user, in a store of their own. It gives the last request.
async function converse(userId: string) {
  const model = saying("ok");
  const memory = new Memory({ storage: new InMemoryStorageAdapter() });
  const conversation = { id: "chat_1", userId, resourceId: "agent", title: "", metadata: {} };
  await memory.createConversation(conversation);
  const summarization = { triggerTokens: 1, keepMessages: 2, model: saying(`about ${userId}`) };
  const agent = new Agent({ name: "agent", instructions: "Answer.", model, memory, summarization });
  for (const text of ["first", "second", "third"]) {
    await agent.generateText(text, { memory: { userId, conversationId: "chat_1" } });
  }
  await memory.deleteConversation("chat_1");
  return JSON.stringify(model.doGenerateCalls.at(-1)!.prompt);
}

await converse("ada");
const request = await converse("bob");
console.log("bob's request:", request);
process.exit(request.includes("about ada") ? 1 : 0);
