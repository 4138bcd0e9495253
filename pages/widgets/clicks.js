// Drops a click that was not meant as a new decision, where only the browser can tell.
if (!window.dropsRepeatedClicks) {
  window.dropsRepeatedClicks = true;
  const BUTTONS = '[data-testid="stButton"], [data-testid="stFormSubmitButton"]';
  // These only move through a list, so quick presses are meant.
  const PAGERS = '[class*="st-key-pager-"]';
  const STATE = "data-test-script-state";
  const idle = () => document.querySelector(`[${STATE}="notRunning"]`) !== null;
  let unanswered = null;

  new MutationObserver(() => {
    if (idle()) unanswered = null;
  }).observe(document.body, { subtree: true, attributeFilter: [STATE] });

  document.addEventListener("click", (event) => {
    const button = event.target.closest(BUTTONS);
    if (!button || event.target.closest(PAGERS)) return;
    // The page can be redrawn within a double click, with another item's button in the same place.
    if (event.detail > 1 || (button === unanswered && !idle())) event.stopPropagation();
    else unanswered = button;
  }, { capture: true });
}
