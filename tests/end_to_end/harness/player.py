"""Real players in Chromium, and a plain web server for their files."""

import http.server
import os
import threading
from pathlib import Path

import pytest

from harness import wait_until

PAGE = Path(__file__).parents[1] / "players"
MODULES = Path(os.environ.get("TRANSCODED_NODE_MODULES", "/nonexistent"))

needs_players = pytest.mark.skipif(not (MODULES / "dashjs").is_dir(),
                                   reason="the players are missing; ./dev test gets them with npm")


class Player:
    """A page that plays a file of `folder`. The page wall.html has three such players."""

    def __init__(self, browser, folder, stack, page="index.html"):
        class Handler(http.server.SimpleHTTPRequestHandler):
            def translate_path(self, path):
                _, root, name = path.split("?")[0].split("/", 2)
                return str({"page": PAGE, "modules": MODULES, "media": folder}[root] / name)

            def log_message(self, *_):
                pass

            def send_header(self, keyword, value):
                # With a resolution of a second, a playlist would pass for unchanged.
                if keyword != "Last-Modified":
                    super().send_header(keyword, value)

        server = stack.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        stack.callback(server.shutdown)
        stack.callback(browser.get, "about:blank")
        self.run = browser.execute_script
        browser.get(f"http://127.0.0.1:{server.server_port}/page/{page}")

    def start(self, player, name):
        """`name` is that of a file in the folder, or a URL."""
        self.run("start(arguments[0], arguments[1])", player,
                 name if "://" in name else f"/media/{name}")
        return self.wait(lambda state: state["height"] and state["soundBytes"], "the first frames")

    def wait(self, condition, what):
        def reached():
            state = self.run("return state()")
            assert not state["errors"]
            return condition(state) and state
        return wait_until(reached, what)

    def play_for(self, seconds):
        began = self.wait(lambda state: not state["seeking"], "the seek")["time"]
        return self.wait(lambda state: state["time"] >= began + seconds, "playback")

    def switch_rungs(self):
        """To the other rung, without stopping."""
        state = self.run("return state()")
        assert sorted(state["heights"]) == [90, 180]
        other = 270 - state["height"]
        self.run("choose(arguments[0])", other)
        self.wait(lambda state: state["height"] == other, "the other rung")

    def seek(self, seconds):
        self.run("video.currentTime = arguments[0]", seconds)
