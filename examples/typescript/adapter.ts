// Serves VoltAgent's Memory, on its LibSQL storage, to sessionspec:
//
//     npm install && sessionspec check "exec:node --import tsx adapter.ts"
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { mock } from "node:test";
import type { UIMessage } from "ai";

// In any other mode, importing VoltAgent downloads a list of models.
process.env.NODE_ENV = "production";
const { ConversationAlreadyExistsError, ConversationNotFoundError, Memory } = await import(
  "@voltagent/core"
);
const { LibSQLMemoryAdapter } = await import("@voltagent/libsql");

const DATABASE = "memory.db";
const DEFAULT_OWNER = "default user";
const SCOPES = { notes: "conversation", profile: "user" } as const;

type Chat = { id: string; owner: string };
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
type Request = { id: number; connection: number; method: string; params: Params };

class Storage extends LibSQLMemoryAdapter {
  // The library's own close() leaves the file open, and a search opens hundreds.
  override async close() {
    await super.close();
    this.client.close();
  }
}

class Connection {
  readonly storage: Storage;
  readonly memory: InstanceType<typeof Memory>;

  constructor(folder: string) {
    this.storage = new Storage({ url: `file:${join(folder, DATABASE)}` });
    this.memory = new Memory({ storage: this.storage });
  }

  async create(owner: string, id: string): Promise<Chat> {
    const conversation = { id, userId: owner, resourceId: "agent", title: "", metadata: {} };
    await this.memory.createConversation(conversation);
    return { id, owner };
  }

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

const hello = {
  protocol: 1,
  methods: Object.keys(methods),
  // addMessages is one batch, which LibSQL runs as a transaction.
  policy: { batch: "atomic", message_data: "kept", sharing: "connections" },
  field_scopes: { notes: "chat", profile: "owner" },
  database: DATABASE,
};

const connections = new Map<number, Connection>();

async function perform({ connection, method, params }: Request) {
  if (method === "hello") return hello;
  if (method === "open") return void connections.set(connection, new Connection(params.folder));
  const to = connections.get(connection)!;
  if (method === "close") connections.delete(connection);
  return methods[method](to, params);
}

async function reply(request: Request) {
  try {
    return { result: (await perform(request)) ?? null };
  } catch (error) {
    const refused =
      error instanceof ConversationNotFoundError || error instanceof ConversationAlreadyExistsError;
    return refused ? { refused: String(error) } : { error: String(error) };
  }
}

mock.timers.enable({ apis: ["Date"], now: Date.now() });
for await (const line of createInterface({ input: process.stdin })) {
  const request: Request = JSON.parse(line);
  console.log(JSON.stringify({ id: request.id, ...(await reply(request)) }));
}
