// The page can be redrawn between the two clicks of a double click, with another item's button in that place.
if (!window.dropsDoubleClicks) {
  window.dropsDoubleClicks = true;
  const BUTTONS = '[data-testid="stButton"], [data-testid="stFormSubmitButton"]';
  // These only move through a list, so quick presses are meant.
  const PAGERS = '[class*="st-key-pager-"]';
  document.addEventListener("click", (event) => {
    if (event.detail > 1 && event.target.closest(BUTTONS) && !event.target.closest(PAGERS)) event.stopPropagation();
  }, { capture: true });
}
