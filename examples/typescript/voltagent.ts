// VoltAgent, loaded so that it calls no host, and its storage in a history's folder.
import { join } from "node:path";

// In any other mode, importing VoltAgent downloads a list of models.
process.env.NODE_ENV = "production";
// With these, it would send its traces to VoltOps.
delete process.env.VOLTAGENT_PUBLIC_KEY;
delete process.env.VOLTAGENT_SECRET_KEY;

export const voltagent = await import("@voltagent/core");
const { LibSQLMemoryAdapter } = await import("@voltagent/libsql");

export const DATABASE = "memory.db";
export const DEFAULT_OWNER = "default user";

export type Chat = { id: string; owner: string };

class Storage extends LibSQLMemoryAdapter {
  // The library's own close() leaves the file open, and a search opens hundreds.
  override async close() {
    await super.close();
    this.client.close();
  }
}

export class Store {
  readonly storage: Storage;
  readonly memory: InstanceType<typeof voltagent.Memory>;

  constructor(folder: string) {
    this.storage = new Storage({ url: `file:${join(folder, DATABASE)}` });
    this.memory = new voltagent.Memory({ storage: this.storage });
  }

  async create(owner: string, id: string): Promise<Chat> {
    const conversation = { id, userId: owner, resourceId: "agent", title: "", metadata: {} };
    await this.memory.createConversation(conversation);
    return { id, owner };
  }
}

export function isRefusal(error: unknown) {
  return (
    error instanceof voltagent.ConversationNotFoundError ||
    error instanceof voltagent.ConversationAlreadyExistsError
  );
}
