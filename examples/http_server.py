"""A toy chat server, for http_adapter.py:  python http_server.py DATABASE PORT"""

import json
import sqlite3
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote

SCHEMA = """
PRAGMA foreign_keys = ON;
CREATE TABLE IF NOT EXISTS chats (id TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS messages (
    n INTEGER PRIMARY KEY, chat TEXT REFERENCES chats ON DELETE CASCADE, json TEXT);
"""


class Store:
    def __init__(self, database):
        self.db = sqlite3.connect(database)
        self.db.executescript(SCHEMA)

    def answer(self, method, path, body):
        with self.db:
            match method, path:
                case "GET", ["chats"]:
                    return [chat for (chat,) in self.db.execute("SELECT id FROM chats")]
                case "PUT", ["chats", chat]:
                    self.db.execute("INSERT INTO chats VALUES (?)", [chat])
                case "DELETE", ["chats", chat]:
                    self.db.execute("DELETE FROM chats WHERE id = ?", [chat])
                case "POST", ["chats", chat, "messages"]:
                    rows = [(chat, json.dumps(message)) for message in body]
                    self.db.executemany("INSERT INTO messages VALUES (NULL, ?, ?)", rows)
                case "GET", ["chats", chat, "messages"]:
                    query = "SELECT json FROM messages WHERE chat = ? ORDER BY n"
                    return [json.loads(text) for (text,) in self.db.execute(query, [chat])]
                case _:
                    raise LookupError("no such path")
        return None


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        path = [unquote(segment) for segment in self.path.split("/")[1:]]
        try:
            status, answer = 200, self.server.store.answer(self.command, path, body)
        except LookupError as error:
            status, answer = 404, str(error)
        except sqlite3.IntegrityError as error:
            status, answer = 409, str(error)
        except sqlite3.Error as error:
            self.log_error("%r", error)
            status, answer = 500, str(error)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_GET = do_PUT = do_POST = do_DELETE = respond


def serve(store, port):
    server = HTTPServer(("127.0.0.1", port), Handler)
    server.store = store
    server.serve_forever()


if __name__ == "__main__":
    serve(Store(sys.argv[1]), int(sys.argv[2]))
