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

export class Store extends plain.Store {
  constructor(folder: string) {
    super(folder);
    const { storage } = this;
    const vector = new LibSQLVectorAdapter({ url: `file:${join(folder, plain.DATABASE)}` });
    Object.assign(this, { memory: new plain.voltagent.Memory({ storage, vector, embedding }) });
    const closeStorage = storage.close.bind(storage);
    storage.close = async () => {
      vector.client.close();
      await closeStorage();
    };
  }
}
