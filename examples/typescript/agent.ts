// Serves whole turns of a VoltAgent Agent to sessionspec, which plays its LLM:
//
//     npm install && sessionspec check "exec:node --import tsx agent.ts"
import { createOpenAI } from "@ai-sdk/openai";
import { z } from "zod";
import { serve } from "./serve.js";
import { type Chat, DATABASE, DEFAULT_OWNER, isRefusal, Store, voltagent } from "./voltagent.js";

type Params = { chat: Chat; config: string; folder: string; id: string; owner: string; text: string };
type Config = { streamed: boolean; context: "whole" | "recent" | "summarised" };

const CONFIGS: Record<string, Config> = {
  plain: { streamed: false, context: "whole" },
  streamed: { streamed: true, context: "whole" },
  window: { streamed: false, context: "recent" },
  "streamed-window": { streamed: true, context: "recent" },
  compacted: { streamed: false, context: "summarised" },
  "streamed-compacted": { streamed: true, context: "summarised" },
};
const WINDOW = 4; // Messages.

const provider = createOpenAI({ baseURL: process.env.SESSIONSPEC_LLM_URL, apiKey: "unused" });

const fetchPage = voltagent.createTool({
  name: "fetch",
  description: "Get a page.",
  parameters: z.object({ url: z.string() }),
  execute: async ({ url }) => {
    const page = await fetch(url);
    if (!page.ok) throw new Error(`${page.status} ${page.statusText}`);
    return page.text();
  },
});

class Runtime extends Store {
  readonly agent: InstanceType<typeof voltagent.Agent>;
  readonly policy: object;

  constructor(
    folder: string,
    readonly config: Config,
  ) {
    super(folder);
    // An Agent creates the conversation that it is given, if there is none.
    this.policy = { context: config.context, late_write: "afresh" };
    this.agent = new voltagent.Agent({
      name: "agent",
      instructions: "Answer the user.",
      model: provider.chat("gpt-4o"),
      tools: [fetchPage],
      memory: this.memory,
      summarization: config.context === "summarised" && { triggerTokens: 1, keepMessages: WINDOW },
      maxSteps: 20,
      maxRetries: 0,
    });
  }

  async send({ id, owner }: Chat, text: string) {
    const contextLimit = this.config.context === "recent" ? WINDOW : 1_000_000; // By default, 10.
    const turn = { memory: { userId: owner, conversationId: id, options: { contextLimit } } };
    if (!this.config.streamed) return void (await this.agent.generateText(text, turn));
    for await (const part of (await this.agent.streamText(text, turn)).fullStream) {
      if (part.type === "error") throw part.error;
    }
  }
}

await serve<Runtime, Params>({
  declares: { tool: "fetch", configs: Object.keys(CONFIGS), database: DATABASE },
  open: ({ folder, config }) => new Runtime(folder, CONFIGS[config]),
  methods: {
    create: (to, { id }) => to.create(DEFAULT_OWNER, id),
    create_for: (to, { owner, id }) => to.create(owner, id),
    send: (to, { chat, text }) => to.send(chat, text),
    delete: (to, { chat }) => to.memory.deleteConversation(chat.id),
    close: (to) => to.storage.close(),
  },
  isRefusal,
});
