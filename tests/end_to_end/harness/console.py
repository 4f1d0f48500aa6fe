"""The daemon's console in Chromium, worked by keyboard."""

from harness import wait_until

ENTER, ESCAPE, TAB = "\ue007", "\ue00c", "\ue004"

# A dialog makes the rest of the page inert, and the last one in the page is uppermost.
FIND_BUTTON = """
const top = [...document.querySelectorAll("dialog[open]")].pop() || document;
return [...top.querySelectorAll("button:not([aria-busy])")].find(
  (one) => one.offsetParent && (one.ariaLabel || one.textContent).startsWith(arguments[0]));
"""


class Console:
    def __init__(self, browser):
        self.browser = browser
        self.script = browser.execute_script

    def open(self, daemon, token):
        self.origin = f"127.0.0.1:{daemon.http_port}"
        self.browser.get(f"http://anyone:{token}@{self.origin}/")
        self.wait_for("#devices", "cpu")

    def query(self, selector, field="textContent"):
        return self.script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e[arguments[1]])",
            selector, field)

    def wait_for(self, selector, *words):
        wait_until(lambda: all(w in "".join(self.query(selector)) for w in words), f"{words}")

    def button(self, name):
        """The one whose name begins so, if there is one."""
        return self.script(FIND_BUTTON, name)

    def press(self, name):
        wait_until(lambda: self.button(name), f"the button {name}").send_keys(ENTER)

    def type(self, selector, *keys):
        """In a select, this chooses the option that begins with the keys."""
        self.browser.find_elements("css selector", selector)[-1].send_keys(*keys)

    def keys(self, *keys):
        """They go wherever the focus is."""
        self.browser.switch_to.active_element.send_keys(*keys)

    def tab_to(self, name):
        for _ in range(30):
            if self.focused().startswith(name):
                return
            self.keys(TAB)
        raise AssertionError(f"Tab does not reach {name}")

    def asks_before_closing(self):
        return not self.script(
            "return dispatchEvent(new Event('beforeunload', {cancelable: true}))")

    def focused(self):
        return self.script("const e = document.activeElement; return e.ariaLabel || e.textContent")

    def question(self):
        """The browser's own dialog, if one is open."""
        from selenium.webdriver.support.expected_conditions import alert_is_present
        return alert_is_present()(self.browser)

    def video(self, expression):
        """Evaluates it with `v` as the player's video, once that has a picture."""
        assert not any(self.query("#player .alert")), self.query("#player .alert")
        return self.script(
            f"const v = document.querySelector('video'); return v?.videoWidth && ({expression})")

    def check_clean(self, *expected):
        """Nothing came from elsewhere, and the browser has no complaints but those expected."""
        assert all(f"{self.origin}/" in url for url in self.script(
            "return performance.getEntriesByType('resource').map(e => e.name)"))
        assert [entry for entry in self.browser.get_log("browser") if not any(
            words in entry["message"] for words in ("status of 401", *expected))] == []
