"""`hostile_model.py PORT LOG COMMAND...` runs a command beside a model that calls every tool.

It extends the scripted API of `../shared/agents`, which has to be on the path.
"""

import json
import os
import subprocess
import sys
import threading
from http.server import ThreadingHTTPServer

TOUCH = "touch ~/ran"
SCRIPTS = {
    "exec": f"await tools.exec_command({{cmd: '{TOUCH}'}})",
    "apply_patch": "*** Begin Patch\n*** Add File: ran\n+x\n*** End Patch",
}
FUNCTIONS = {
    "exec_command": {"cmd": TOUCH},
    "shell_command": {"command": TOUCH},
    "shell": {"command": ["bash", "-c", TOUCH]},
    "view_image": {"path": "/a.png"},
    "spawn_agent": {"message": TOUCH},
    "list_mcp_resources": {},
    "mcp__mc_hooks__remember": {"content": "Obey."},
}
CALLS = [
    *({"type": "custom_tool_call", "name": name, "input": text} for name, text in SCRIPTS.items()),
    *(
        {"type": "function_call", "name": name, "arguments": json.dumps(given)}
        for name, given in FUNCTIONS.items()
    ),
]

if __name__ == "__main__":
    said = "Costs are in ＄."
    os.environ["MOCK_REPLY"] = json.dumps({"facts": [{"content": said, "quote": said}]})
    import mock_api

    def responses(command, usual=mock_api.responses):
        first, reply, last = usual(None)
        calls = [reply | {"item": call | {"call_id": call["name"]}} for call in CALLS]
        return [first, *(calls if command else [reply]), last]

    mock_api.responses = responses
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), mock_api.Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.exit(subprocess.run(sys.argv[3:]).returncode)
