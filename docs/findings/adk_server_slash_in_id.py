"""google-adk: the API server creates a session whose id has a slash, and cannot read or delete it.

Exits 1 if the fault is there, and 0 if not.
"""

import sys
import tempfile

from fastapi.testclient import TestClient
from google.adk.cli.fast_api import get_fast_api_app

SESSIONS = "/apps/app/users/user/sessions"

with tempfile.TemporaryDirectory() as folder:
    uri = f"sqlite:///{folder}/sessions.db"
    app = get_fast_api_app(agents_dir=folder, session_service_uri=uri, web=False)
    with TestClient(app, base_url="http://127.0.0.1") as client:
        created = client.post(SESSIONS, json={"sessionId": "team/1"})
        read = client.get(f"{SESSIONS}/team%2F1")
        deleted = client.delete(f"{SESSIONS}/team%2F1")
        listed = [session["id"] for session in client.get(SESSIONS).json()]

print("create:", created.status_code, "read:", read.status_code, "delete:", deleted.status_code)
print("still listed:", listed)
sys.exit(created.is_success and not (read.is_success and deleted.is_success))
