"""agno: a stored message loses its citations, and the image, video or file that a model made.

Exits 1 if the fault is there, and 0 if not.
"""

import sys
import tempfile

from agno.db.base import SessionType
from agno.db.sqlite import SqliteDb
from agno.media import File, Image, Video
from agno.models.message import Citations, Message, UrlCitation
from agno.run.agent import RunOutput
from agno.session import AgentSession

given = {
    "citations": Citations(urls=[UrlCitation(title="a source")]),
    "image_output": Image(content=b"image"),
    "video_output": Video(content=b"video"),
    "file_output": File(content=b"file"),
}
message = Message(role="assistant", content="here", files=[File(id="f", citations=False)], **given)

with tempfile.TemporaryDirectory() as folder:
    db = SqliteDb(db_file=f"{folder}/sessions.db")
    run = RunOutput(run_id="run", agent_id="agent", session_id="chat", messages=[message])
    db.upsert_session(AgentSession(session_id="chat", agent_id="agent", created_at=1))
    db.upsert_run(run, "chat", None, run_index=0)
    [stored] = db.get_session("chat", SessionType.AGENT).runs[0].messages
    db.close()

lost = [name for name in given if getattr(stored, name) is None]
if stored.files[0].citations is None:
    lost.append("files.citations")
print("lost:", lost)
sys.exit(bool(lost))
