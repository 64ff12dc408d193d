// A correct runtime in Node:  sessionspec check "exec:node turns_node.js"
//
// It speaks Chat Completions, and reads the LLM's address as it starts. Each chat is a folder with
// one file for each finished turn. It runs a round's calls at once, and retries a failed request.
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";

const LLM = new URL(`${process.env.SESSIONSPEC_LLM_URL}/chat/completions`);
const tools = [{ type: "function", function: { name: "fetch" } }];

async function ask(messages, tries = 2) {
  try {
    const body = JSON.stringify({ model: "m", messages, tools });
    const response = await fetch(LLM, { method: "POST", body });
    return (await response.json()).choices[0].message;
  } catch (error) {
    if (tries === 1) throw error;
    return ask(messages, tries - 1);
  }
}

async function result(call) {
  const response = await fetch(JSON.parse(call.function.arguments).url);
  return { role: "tool", tool_call_id: call.id, content: await response.text() };
}

const home = (folder, id) => join(folder, createHash("sha256").update(id).digest("hex"));

const methods = {
  create(folder, { id }) {
    fs.mkdirSync(home(folder, id));
    return id;
  },
  delete(folder, { chat }) {
    if (!fs.existsSync(home(folder, chat))) return;
    fs.rmSync(join(folder, "trash"), { recursive: true, force: true });
    fs.renameSync(home(folder, chat), join(folder, "trash"));
    fs.rmSync(join(folder, "trash"), { recursive: true });
  },
  close() {},
  async send(folder, { chat, text }) {
    const place = home(folder, chat);
    const files = fs.readdirSync(place).filter((name) => name.endsWith(".json"));
    const earlier = files.sort().flatMap((name) => JSON.parse(fs.readFileSync(join(place, name))));
    const turn = [{ role: "user", content: text }];
    do {
      const reply = await ask([...earlier, ...turn]);
      turn.push(reply, ...(await Promise.all((reply.tool_calls ?? []).map(result))));
    } while (turn.at(-1).role === "tool");
    fs.writeFileSync(join(place, "draft"), JSON.stringify(turn));
    fs.renameSync(join(place, "draft"), join(place, `${process.hrtime.bigint() + 10n ** 20n}.json`));
  },
};

const folders = new Map();

async function perform({ connection, method, params }) {
  if (method === "hello") {
    return { protocol: 1, methods: Object.keys(methods), tool: "fetch", policy: { context: "whole" } };
  }
  if (method !== "open") return methods[method](folders.get(connection), params);
  folders.set(connection, params.folder);
  fs.rmSync(join(params.folder, "trash"), { recursive: true, force: true });
}

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  const reply = await perform(request).then(
    (result) => ({ result }),
    (error) => (error.code === "ENOENT" ? { refused: "no such chat" } : { error: String(error) }),
  );
  console.log(JSON.stringify({ id: request.id, ...reply }));
}
