// A correct store on plain files, with no dependency:  sessionspec check "exec:node node_files.js"
//
// A chat is a log in JSON Lines: a header, and then one message to a line. A log is born by a rename,
// grows by appending, and shrinks by truncation. A last line with no newline is an append that was cut
// short: reads skip it, and the next write removes it. So a fault can leave a prefix of a batch.
//
// Where the contract leaves a choice:
//
// - any id is kept, as a log is named by a hash, and a create under a living id returns that chat;
// - a write through a dead chat's handle is refused, while a read or a delete goes by the id alone.
"use strict";

const crypto = require("node:crypto");
const fs = require("node:fs");
const path = require("node:path");

const NEWLINE = 10;

class Refused extends Error {}

const toLines = (values) => values.map((value) => JSON.stringify(value) + "\n").join("");

// Opens a file or a folder, changes it, and syncs it.
function synced(file, flags, change = () => {}) {
  const descriptor = fs.openSync(file, flags);
  try {
    change(descriptor);
    fs.fsyncSync(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

// ends[n] is the size of the log with only its first n messages.
function readLog(file) {
  const bytes = fs.readFileSync(file);
  const values = [];
  const ends = [];
  for (let start = 0, end; (end = bytes.indexOf(NEWLINE, start)) >= 0; start = end + 1) {
    values.push(JSON.parse(bytes.toString("utf8", start, end)));
    ends.push(end + 1);
  }
  return { file, header: values[0], messages: values.slice(1), ends, size: bytes.length };
}

// Keeps a log's first `keep` messages, and adds others after them.
function writeLog(log, keep, added) {
  synced(log.file, "a", (descriptor) => {
    if (log.ends[keep] < log.size) fs.ftruncateSync(descriptor, log.ends[keep]);
    fs.writeFileSync(descriptor, toLines(added));
  });
}

class Store {
  #folder;
  #temporary;

  constructor(folder) {
    this.#folder = folder;
    this.#temporary = path.join(folder, "next.tmp");
    this.#tidy();
  }

  create({ id }) {
    return this.#find(id)?.header ?? this.#start(id, []);
  }

  fork({ chat, keep, id }) {
    return this.#start(id, this.#living(chat).messages.slice(0, keep ?? undefined));
  }

  delete({ chat }) {
    this.#tidy();
    if (this.#find(chat.id)) fs.unlinkSync(this.#file(chat.id));
    synced(this.#folder, "r");
  }

  chats() {
    const names = fs.readdirSync(this.#folder).filter((name) => name.endsWith(".jsonl"));
    return names.map((name) => readLog(path.join(this.#folder, name)).header.id);
  }

  append({ chat, messages }) {
    const log = this.#living(chat);
    writeLog(log, log.messages.length, messages);
  }

  rewind({ chat, count }) {
    const log = this.#living(chat);
    writeLog(log, Math.max(0, log.messages.length - count), []);
  }

  clear_chat({ chat }) {
    writeLog(this.#living(chat), 0, []);
  }

  read({ chat }) {
    return this.#find(chat.id)?.messages ?? [];
  }

  tail({ chat, count }) {
    return count ? this.read({ chat }).slice(-count) : [];
  }

  count_messages({ chat }) {
    return this.read({ chat }).length;
  }

  // Nothing stays open between calls.
  close() {}

  #file(id) {
    const hash = crypto.createHash("sha256").update(JSON.stringify(id)).digest("hex");
    return path.join(this.#folder, `${hash}.jsonl`);
  }

  #find(id) {
    return fs.existsSync(this.#file(id)) ? readLog(this.#file(id)) : null;
  }

  #living(chat) {
    const log = this.#find(chat.id);
    if (log?.header.incarnation !== chat.incarnation) throw new Refused("no such chat");
    return log;
  }

  #start(id, messages) {
    if (this.#find(id)) throw new Refused("the id is taken");
    const header = { id, incarnation: crypto.randomUUID() };
    const lines = toLines([header, ...messages]);
    synced(this.#temporary, "w", (descriptor) => fs.writeFileSync(descriptor, lines));
    fs.renameSync(this.#temporary, this.#file(id));
    synced(this.#folder, "r");
    return header;
  }

  // A fork that was cut short leaves a copy of its source's text.
  #tidy() {
    if (fs.existsSync(this.#temporary)) fs.unlinkSync(this.#temporary);
  }
}

const HELLO = {
  protocol: 1,
  methods: Object.getOwnPropertyNames(Store.prototype).filter((name) => name !== "constructor"),
  policy: { sharing: "connections", handles: "writes" },
};
const connections = new Map();

function call({ connection, method, params }) {
  if (method === "hello") return HELLO;
  if (method === "open") connections.set(connection, new Store(params.folder));
  else if (method === "close") connections.delete(connection);
  else return connections.get(connection)[method](params);
}

function answer(request) {
  try {
    return { id: request.id, result: call(request) ?? null };
  } catch (error) {
    return { id: request.id, [error instanceof Refused ? "refused" : "error"]: error.message };
  }
}

// Not readline, which in some releases also ends a line at U+2028.
let pending = "";
process.stdin.setEncoding("utf8").on("data", (chunk) => {
  const lines = chunk.split("\n");
  lines[0] = pending + lines[0];
  pending = lines.pop();
  for (const line of lines) process.stdout.write(toLines([answer(JSON.parse(line))]));
});
