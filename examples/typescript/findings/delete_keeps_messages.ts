// @voltagent/libsql: a deleted conversation's messages stay, and the next of that id has them.
// Exits 1 if the fault is there, and 0 if not.
process.env.NODE_ENV = "production"; // In any other mode, VoltAgent downloads a list of models.
const { LibSQLMemoryAdapter } = await import("@voltagent/libsql");

const storage = new LibSQLMemoryAdapter({ url: ":memory:" });
const conversation = { id: "chat_1", userId: "ada", resourceId: "agent", title: "", metadata: {} };
await storage.createConversation(conversation);
const parts = [{ type: "text" as const, text: "my secret" }];
await storage.addMessage({ id: "one", role: "user", parts }, "ada", "chat_1");
await storage.deleteConversation("chat_1");
await storage.createConversation(conversation);

const messages = await storage.getMessages("ada", "chat_1");
console.log("the new conversation has:", JSON.stringify(messages.map(({ parts }) => parts)));
process.exit(messages.length ? 1 : 0);
