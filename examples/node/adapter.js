// Serves store.js to sessionspec:  sessionspec check "exec:node adapter.js"
import { join } from "node:path";
import { createInterface } from "node:readline";
import { NoSuchChat, Store } from "./store.js";

const DATABASE = "chats.db";

const methods = {
  create: (store, { id }) => {
    store.create(id);
    return id;
  },
  append: (store, { chat, messages }) => store.append(chat, messages),
  read: (store, { chat }) => store.messages(chat),
  delete: (store, { chat }) => store.delete(chat),
  close: (store) => store.close(),
  chats: (store) => store.chats(),
  rewind: (store, { chat, count }) => store.rewind(chat, count),
  grant: (store, p) => store.grant(p.chat, p.extension, p.affiliation),
  is_granted: (store, p) => store.isGranted(p.chat, p.extension, p.affiliation),
  record_usage: (store, { chat, request }) => store.recordUsage(chat, request.input, request.output),
  usage: (store, { chat }) => store.usage(chat),
};

const hello = {
  protocol: 1,
  methods: Object.keys(methods),
  policy: { sharing: "connections" },
  database: DATABASE,
};

const stores = new Map();

function perform({ connection, method, params }) {
  if (method === "hello") return hello;
  if (method === "open") {
    stores.set(connection, new Store(join(params.folder, DATABASE)));
    return null;
  }
  const store = stores.get(connection);
  if (method === "close") stores.delete(connection);
  return methods[method](store, params);
}

function reply(request) {
  try {
    return { result: perform(request) };
  } catch (error) {
    return error instanceof NoSuchChat ? { refused: "no such chat" } : { error: String(error) };
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  console.log(JSON.stringify({ id: request.id, ...reply(request) }));
}
