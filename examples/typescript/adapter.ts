// Serves VoltAgent's Memory, on its LibSQL storage, to sessionspec:
//
//     npm install && sessionspec check "exec:node --import tsx adapter.ts"
import { randomUUID } from "node:crypto";
import { mock } from "node:test";
import type { UIMessage } from "ai";
import { serve } from "./serve.js";
import { type Chat, DATABASE, DEFAULT_OWNER, isRefusal, Store } from "./voltagent.js";

const SCOPES = { notes: "conversation", profile: "user" } as const;

type Message = { role: UIMessage["role"]; text: string; data?: unknown };
type Params = {
  chat: Chat;
  count: number;
  cursor: number | null;
  folder: string;
  id: string;
  messages: Message[];
  name: keyof typeof SCOPES;
  owner: string;
  seconds: number;
  size: number;
  value: string;
};

class Connection extends Store {
  async read(chat: Chat, limit?: number): Promise<Message[]> {
    return (await this.memory.getMessages(chat.owner, chat.id, { limit })).map(fromVoltAgent);
  }
}

function toVoltAgent({ role, text, ...metadata }: Message): UIMessage {
  return { id: randomUUID(), role, parts: [{ type: "text", text }], metadata };
}

function fromVoltAgent({ role, parts, metadata }: UIMessage): Message {
  const { createdAt, ...rest } = metadata as { createdAt: Date };
  return { role, text: parts.map((part) => ("text" in part ? part.text : "")).join(""), ...rest };
}

function field({ chat, name }: Params) {
  return { conversationId: chat.id, userId: chat.owner, scope: SCOPES[name] };
}

const ids = (conversations: { id: string }[]) => conversations.map(({ id }) => id);

const methods: Record<string, (to: Connection, params: Params) => unknown> = {
  create: (to, { id }) => to.create(DEFAULT_OWNER, id),
  create_for: (to, { owner, id }) => to.create(owner, id),
  append: (to, { chat, messages }) =>
    to.memory.addMessages(messages.map(toVoltAgent), chat.owner, chat.id),
  read: (to, { chat }) => to.read(chat),
  // To VoltAgent a limit of 0 is no limit.
  tail: (to, { chat, count }) => (count === 0 ? [] : to.read(chat, count)),
  clear_chat: (to, { chat }) => to.memory.clearMessages(chat.owner, chat.id),
  delete: (to, { chat }) => to.memory.deleteConversation(chat.id),
  chats: async (to) => ids(await to.memory.queryConversations({})),
  chats_of: async (to, { owner }) => ids(await to.memory.getConversationsByUserId(owner)),
  page_chats: async (to, { cursor, size }) => {
    const offset = cursor ?? 0;
    const page = ids(await to.memory.queryConversations({ limit: size, offset }));
    return [page, page.length === size ? offset + size : null];
  },
  set_field: (to, params) => to.storage.setWorkingMemory({ ...field(params), content: params.value }),
  get_field: (to, params) => to.storage.getWorkingMemory(field(params)),
  set_clock: (_, { seconds }) => mock.timers.setTime(seconds * 1000),
  close: (to) => to.storage.close(),
};

const declares = {
  // addMessages is one batch, which LibSQL runs as a transaction.
  policy: { batch: "atomic", message_data: "kept", sharing: "connections" },
  field_scopes: { notes: "chat", profile: "owner" },
  database: DATABASE,
};

mock.timers.enable({ apis: ["Date"], now: Date.now() });
await serve({ declares, open: ({ folder }: Params) => new Connection(folder), methods, isRefusal });
