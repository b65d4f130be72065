"""Using the editor as a person would, in the frame's own coordinates."""

from playwright.sync_api import expect


class Editor:
    def __init__(self, page, address):
        self.page, self.errors = page, []
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.goto(address)
        page.wait_for_selector("#stage[data-frame]")

    def at(self, x, y, pane=0):
        """The place on the screen."""
        across, down = self.page.evaluate("async (p) => (await import('./stage.js')).toScreen(p)", [x, y])
        box = self.page.locator(".pane").nth(pane).bounding_box()
        ratio = self.page.evaluate("devicePixelRatio")
        return box["x"] + across / ratio, box["y"] + down / ratio

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def go(self, frame):
        self.page.fill("#frame", str(frame))
        self.press("Enter")
        self.shows(frame)

    def shows(self, frame):
        expect(self.page.locator("#stage")).to_have_attribute("data-frame", str(frame))

    def drag(self, *points, button="left", pane=0):
        first, *others = [self.at(*point, pane) for point in points]
        self.page.mouse.move(*first)
        self.page.mouse.down(button=button)
        for place in others:
            self.page.mouse.move(*place)
        self.page.mouse.up(button=button)

    def saved(self):
        self.page.wait_for_timeout(50)
        expect(self.page.locator("#saved")).to_have_text("Saved", timeout=90_000)

    def propagate(self):
        self.press("p")
        expect(self.page.locator("#toast")).to_contain_text("Propagated", timeout=600_000)
        self.page.evaluate("document.querySelector('#toast').textContent = ''")

    def labels(self):
        return self.page.evaluate("async () => Array.from((await import('./state.js')).state.page.labels)")
