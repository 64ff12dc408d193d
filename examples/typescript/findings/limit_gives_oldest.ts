// @voltagent/libsql: of messages that were added together, a limit keeps the oldest.
// Exits 1 if the fault is there, and 0 if not.
process.env.NODE_ENV = "production"; // In any other mode, VoltAgent downloads a list of models.
const { LibSQLMemoryAdapter } = await import("@voltagent/libsql");

const storage = new LibSQLMemoryAdapter({ url: ":memory:" });
const conversation = { id: "chat_1", userId: "ada", resourceId: "agent", title: "", metadata: {} };
await storage.createConversation(conversation);
const batch = ["first", "second"].map((id) => ({ id, role: "user" as const, parts: [] }));
await storage.addMessages(batch, "ada", "chat_1");

const [latest] = await storage.getMessages("ada", "chat_1", { limit: 1 });
console.log("the latest message is:", latest.id);
process.exit(latest.id === "second" ? 0 : 1);
