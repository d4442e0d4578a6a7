"""Drives report.html as its reader does."""

import re

from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

from rocmports.results import report

SCREENS = (320, 568), (375, 667), (760, 700), (1280, 720), (1920, 1080)


def cell(suite):
    return f".cell[href$='/{suite}']"


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, folder, record, comparison=None):
        report.write(folder, record, comparison)
        self.visit((folder / "report.html").as_uri())

    def visit(self, address):
        self.driver.get("about:blank")  # Or the browser would keep the page that it has.
        self.driver.get(address)

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        """The text of each element that is on show."""
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter((e) => e.checkVisibility()).map((e) => e.textContent)"""
        return self.driver.execute_script(script, selector)

    def move(self, action):
        """Do what changes the address, and wait until the page has drawn the new view."""
        self.driver.execute_script(
            "window.moved = false; addEventListener('hashchange', () => moved = true, {once: true})"
        )
        action()
        WebDriverWait(self.driver, 60, 0.02).until(lambda d: d.execute_script("return moved"))

    def centre(self, selector):
        element = self.find(selector)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        return element

    def follow(self, selector):
        self.move(self.centre(selector).click)

    def in_sight(self, selector):
        """Whether an element is in the window, with nothing over it."""
        script = """const e = arguments[0], {x, y, width, height} = e.getBoundingClientRect();
            return e.contains(document.elementFromPoint(x + width / 2, y + height / 2))"""
        return self.driver.execute_script(script, self.find(selector))

    def overflowing(self, selector):
        """The text of each element on show that is cut off, or that sticks out of the window."""
        script = """return [...document.querySelectorAll(arguments[0])].filter((e) =>
            e.checkVisibility() && (e.scrollWidth > e.clientWidth + 1 && e.clientWidth > 0
              || e.getBoundingClientRect().right > innerWidth)).map((e) => e.textContent)"""
        return self.driver.execute_script(script, selector)

    def colour(self, selector):
        """The strongest of red, green and blue in an element's text, or amber."""
        numbers = re.findall(r"\d+", self.find(selector).value_of_css_property("color"))
        red, green, blue = map(int, numbers[:3])
        if red > green > blue:
            return "amber"
        return max((red, "red"), (green, "green"), (blue, "blue"))[1]

    def copied(self, selector):
        """What a Copy button puts on the clipboard."""
        self.find(selector).click()
        self.filter(Keys.CONTROL + "v")
        return self.find("#filter").get_property("value")

    def filter(self, words):
        self.find("#filter").send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.DELETE, words)
