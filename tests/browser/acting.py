import re

from benchmarks.browser import settle

# Markdown, maths and HTML, which every page must show as the text that they are.
MARKUP = "![x](http://127.0.0.1:9/x) $1 and $2 <b>退款</b>"


def button(page, label):
    named = re.compile(rf"^(\w+ )?{re.escape(label)}( Shortcut .)?$")  # An icon comes first, as a word.
    return page.get_by_role("button", name=named).filter(visible=True)


def press(page, label):
    button(page, label).click()
    settle(page)


def press_twice(page, label, gap_ms=60):
    """Two single clicks, as from someone who thinks that the first did not register."""
    clicks = "async (it, gap) => { it.click(); await new Promise(go => setTimeout(go, gap)); it.click(); }"
    button(page, label).evaluate(clicks, gap_ms)
    settle(page)


def resend_next_message(page, gap_ms):
    """Have the server get the next click twice, whatever the page itself does about repeats."""
    page.evaluate(
        """gap => {
            const send = WebSocket.prototype.send;
            WebSocket.prototype.send = function (data) {
                WebSocket.prototype.send = send;
                const copy = data.slice();
                send.call(this, data);
                setTimeout(() => send.call(this, copy), gap);
            };
        }""",
        gap_ms,
    )


def fill(page, label, text):
    """Type into a field and leave it, which is when Streamlit sends the text."""
    field = page.get_by_label(label, exact=True).filter(visible=True)
    field.fill(text)
    field.blur()
    settle(page)


def open_from_menu(page, title):
    page.get_by_test_id("stSidebarNav").get_by_role("link", name=title).click()
    page.get_by_role("heading", name=title, level=1).wait_for()
    settle(page)
