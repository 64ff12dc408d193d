// A small session store. Callers choose the ids, so an id can come back after a delete.
import Database from "better-sqlite3";

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS chats (id TEXT PRIMARY KEY);
  CREATE TABLE IF NOT EXISTS messages (
    n INTEGER PRIMARY KEY, chat TEXT NOT NULL, role TEXT NOT NULL, text TEXT NOT NULL);
  CREATE TABLE IF NOT EXISTS grants (
    chat TEXT, extension TEXT, affiliation TEXT, PRIMARY KEY (chat, extension, affiliation));
  CREATE TABLE IF NOT EXISTS usage (
    chat TEXT NOT NULL, input INTEGER NOT NULL, output INTEGER NOT NULL);
`;

export class NoSuchChat extends Error {}

export class Store {
  constructor(file) {
    this.db = new Database(file);
    this.db.exec(SCHEMA);
  }

  close() {
    this.db.close();
  }

  create(id) {
    this.#run("INSERT INTO chats VALUES (?)", id);
  }

  chats() {
    return this.#all("SELECT id FROM chats").map((row) => row.id);
  }

  delete(chat) {
    this.#write(chat, () => {
      this.#run("DELETE FROM messages WHERE chat = ?", chat);
      this.#run("DELETE FROM grants WHERE chat = ?", chat);
      this.#run("DELETE FROM usage WHERE chat = ?", chat);
      this.#run("DELETE FROM chats WHERE id = ?", chat);
    });
  }

  append(chat, messages) {
    this.#write(chat, () => {
      for (const { role, text } of messages) {
        this.#run("INSERT INTO messages VALUES (NULL, ?, ?, ?)", chat, role, text);
      }
    });
  }

  messages(chat) {
    return this.#all("SELECT role, text FROM messages WHERE chat = ? ORDER BY n", chat);
  }

  rewind(chat, count) {
    const last = "SELECT n FROM messages WHERE chat = ? ORDER BY n DESC LIMIT ?";
    this.#write(chat, () => this.#run(`DELETE FROM messages WHERE n IN (${last})`, chat, count));
  }

  grant(chat, extension, affiliation) {
    const sql = "INSERT OR IGNORE INTO grants VALUES (?, ?, ?)";
    this.#write(chat, () => this.#run(sql, chat, extension, affiliation));
  }

  isGranted(chat, extension, affiliation) {
    const sql = "SELECT 1 FROM grants WHERE chat = ? AND extension = ? AND affiliation = ?";
    return this.#all(sql, chat, extension, affiliation).length > 0;
  }

  recordUsage(chat, input, output) {
    this.#write(chat, () => this.#run("INSERT INTO usage VALUES (?, ?, ?)", chat, input, output));
  }

  usage(chat) {
    const sql = "SELECT total(input) AS input, total(output) AS output FROM usage WHERE chat = ?";
    return this.#all(sql, chat)[0];
  }

  // Every write to a chat is one transaction, which first checks that the chat is still there.
  #write(chat, action) {
    const checked = this.db.transaction(() => {
      if (!this.#all("SELECT 1 FROM chats WHERE id = ?", chat).length) throw new NoSuchChat(chat);
      action();
    });
    checked.immediate();
  }

  #run(sql, ...values) {
    this.db.prepare(sql).run(...values);
  }

  #all(sql, ...values) {
    return this.db.prepare(sql).all(...values);
  }
}
