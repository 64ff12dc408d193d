// Takes the place of voltagent.ts in examples/typescript, once that is renamed to plain.ts.
// Its Memory also embeds each message, and keeps the vectors in the same database.
import { join } from "node:path";
import * as plain from "./plain.js";

export * from "./plain.js";

const { LibSQLVectorAdapter } = await import("@voltagent/libsql");

const embedding = {
  embed: async (text: string) => [1, text.length],
  embedBatch: async (texts: string[]) => texts.map((text) => [1, text.length]),
  getDimensions: () => 2,
  getModelName: () => "length",
};

// Its own logger warns of a lock on standard output, which is the protocol's.
const logger = { debug: () => {}, info: console.error, warn: console.error, error: console.error };

export class Store extends plain.Store {
  constructor(folder: string) {
    super(folder);
    const { storage } = this;
    const url = `file:${join(folder, plain.DATABASE)}`;
    const vector = new LibSQLVectorAdapter({ url, logger });
    Object.assign(this, { memory: new plain.voltagent.Memory({ storage, vector, embedding }) });
    const closeStorage = storage.close.bind(storage);
    storage.close = async () => {
      vector.client.close();
      await closeStorage();
    };
  }
}
