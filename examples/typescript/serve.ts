// The exec: protocol's loop: one request on each line of input, and one reply on each of output.
import { createInterface } from "node:readline";

type Request<Params> = { id: number; connection: number; method: string; params: Params };

type Adapter<Connection extends object, Params> = {
  declares: object; // The handshake's other fields.
  open: (params: Params) => Connection; // It may have a `policy`, for its config.
  methods: Record<string, (to: Connection, params: Params) => unknown>;
  isRefusal: (error: unknown) => boolean;
};

export async function serve<Connection extends object, Params>(
  adapter: Adapter<Connection, Params>,
) {
  const { declares, open, methods, isRefusal } = adapter;
  const connections = new Map<number, Connection>();

  async function perform({ connection, method, params }: Request<Params>) {
    if (method === "hello") return { protocol: 1, methods: Object.keys(methods), ...declares };
    if (method === "open") {
      const opened = open(params);
      connections.set(connection, opened);
      return "policy" in opened ? { policy: opened.policy } : null;
    }
    const to = connections.get(connection)!;
    if (method === "close") connections.delete(connection);
    return methods[method](to, params);
  }

  async function reply(request: Request<Params>) {
    try {
      return { result: (await perform(request)) ?? null };
    } catch (error) {
      return isRefusal(error) ? { refused: String(error) } : { error: String(error) };
    }
  }

  console.log = console.info = console.error; // Standard output is the protocol's.
  for await (const line of createInterface({ input: process.stdin })) {
    const request: Request<Params> = JSON.parse(line);
    process.stdout.write(`${JSON.stringify({ id: request.id, ...(await reply(request)) })}\n`);
  }
  process.exit(); // An Agent's timers would keep the process alive.
}
