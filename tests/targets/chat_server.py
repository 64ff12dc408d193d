"""A server with a cache over a file, and variants of it:  chat_server.py VARIANT FOLDER PORT"""

import json
import os
import signal
import sys
import time
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import TCPServer
from urllib.parse import unquote, urlsplit


class Sound:
    def __init__(self, folder):
        self.file = folder / "chats.json"
        self.file.with_suffix(".new").unlink(missing_ok=True)
        self.cache = json.loads(self.file.read_text()) if self.file.exists() else {}

    def commit(self, chats):
        self.save(chats)
        self.cache = chats

    def save(self, chats):
        draft = self.file.with_suffix(".new")
        try:
            draft.write_text(json.dumps(chats))
            draft.replace(self.file)
        finally:
            draft.unlink(missing_ok=True)

    def chats(self):
        return list(self.cache)

    def create(self, chat):
        self.commit({chat: []} | self.cache)

    def append(self, chat, messages):
        self.commit(self.cache | {chat: self.cache[chat] + messages})

    def read(self, chat):
        return self.cache[chat]

    def delete(self, chat):
        self.commit({each: said for each, said in self.cache.items() if each != chat})

    def send(self, chat, text):
        messages = [*self.cache[chat], {"role": "user", "content": text}]
        url = urlsplit(os.environ["SESSIONSPEC_LLM_URL"])
        llm = HTTPConnection(url.netloc)
        request = json.dumps({"model": "any", "messages": messages})
        llm.request("POST", f"{url.path}/chat/completions", request)
        reply = json.load(llm.getresponse())["choices"][0]["message"]
        self.commit(self.cache | {chat: [*messages, reply]})


class CachesFirst(Sound):
    def commit(self, chats):
        self.cache = chats
        self.save(chats)


class SavesOnStop(Sound):
    def __init__(self, folder):
        super().__init__(folder)
        signal.signal(signal.SIGTERM, self.stop)

    def commit(self, chats):
        self.cache = chats

    def stop(self, *_):
        time.sleep(0.05)
        self.save(self.cache)
        sys.exit()


class DiesOnDelete(Sound):
    def delete(self, chat):
        print("out of luck", file=sys.stderr, flush=True)
        os._exit(3)


class HangsOnDelete(Sound):
    """It has a worker that has left its process group, its session and its parent."""

    def __init__(self, folder):
        super().__init__(folder)
        if os.fork() == 0:
            os.setsid()
            if worker := os.fork():
                note_process(worker)
                os._exit(0)
            time.sleep(100)
            os._exit(0)
        os.wait()

    def delete(self, chat):
        Path(os.environ["STARTS"]).with_name("hanging").touch()
        time.sleep(100)


class KeepsADeletedId(Sound):
    def delete(self, chat):
        super().delete(chat)
        self.file.with_name("deleted").write_text(chat)


class WearsOut(Sound):
    """Only a server that has had several chats goes wrong."""

    creates = 0

    def create(self, chat):
        self.creates += 1
        super().create(chat)

    def read(self, chat):
        return super().read(chat) if self.creates < 2 else []


class WillNotStart:
    def __init__(self, folder):
        sys.exit("no licence file")


class NeverListens:
    def __init__(self, folder):
        print("warming up", flush=True)
        time.sleep(100)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        method, *arguments = map(unquote, self.path.split("/")[1:])
        if length := int(self.headers["Content-Length"]):
            arguments.append(json.loads(self.rfile.read(length)))
        try:
            status, answer = 200, getattr(self.server.store, method)(*arguments)
        except KeyError:
            status, answer = 404, "no such chat"
        except OSError as error:
            print("cannot save:", error.strerror, file=sys.stderr, flush=True)
            status, answer = 500, error.strerror
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


def note_process(pid):
    if "STARTS" in os.environ:
        with Path(os.environ["STARTS"]).open("a") as starts:
            print(pid, file=starts)


if __name__ == "__main__":
    variant, folder, port = sys.argv[1:]
    note_process(os.getpid())
    store = globals()[variant](Path(folder))
    server = TCPServer(("127.0.0.1", int(port)), Handler)
    server.store = store
    server.serve_forever()
