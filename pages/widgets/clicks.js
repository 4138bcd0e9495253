// Keeps clicks and keys to what the person meant, where only the browser can tell.
if (!window.dropsRepeatedClicks) {
  window.dropsRepeatedClicks = true;
  const BUTTONS = '[data-testid="stButton"], [data-testid="stFormSubmitButton"]';
  // These only move through a list, so quick presses are meant.
  const PAGERS = '[class*="st-key-pager-"]';
  const PAGER_KEYS = "jk";
  const SAVES = '[class*="-save-the-edit-"], [data-testid^="stBaseButton-primary"]';
  const REFUSED_NUMBERS = '[data-testid="stNumberInputField"][aria-invalid="true"]';
  const HALF_TYPED_DATE =
    '[data-testid="stDateInput"]:focus-within:has([data-placeholder]):has([role="spinbutton"]:not([data-placeholder]))';
  const NEW_OPTION = "__creatable__";
  const WIDGET = '[data-testid="stElementContainer"]';
  const SIDEBAR = '[data-testid="stSidebar"]';
  const STATE = "data-test-script-state";
  const idle = () => document.querySelector(`[${STATE}="notRunning"]`) !== null;
  let unanswered = null, typedInto = null;

  new MutationObserver(() => {
    if (idle()) unanswered = null;
  }).observe(document.body, { subtree: true, attributeFilter: [STATE] });

  // Streamlit does not send a number that is empty or out of range, so the button would save the one before it.
  function refuseNumber() {
    const field = [...document.querySelectorAll(REFUSED_NUMBERS)].find((one) => one.checkVisibility());
    field?.focus();
    return Boolean(field);
  }

  // Streamlit wipes a half-typed date when its field is left, so the button would save without it.
  for (const type of ["pointerdown", "mousedown", "pointerup", "click"]) {
    window.addEventListener(type, (event) => {
      if (!event.target.closest(SAVES) || !document.querySelector(HALF_TYPED_DATE)) return;
      event.preventDefault();
      event.stopPropagation();
    }, { capture: true });
  }

  document.addEventListener("click", (event) => {
    const button = event.target.closest(BUTTONS);
    if (!button || event.target.closest(PAGERS)) return;
    // The page can be redrawn within a double click, with another item's button in the same place.
    const repeated = event.detail > 1 || (button === unanswered && !idle());
    if ((event.target.closest(SAVES) && refuseNumber()) || repeated) event.stopPropagation();
    else unanswered = button;
  }, { capture: true });

  // A shortcut that is held down would decide on card after card, unseen.
  document.addEventListener("keydown", (event) => {
    const typing = event.composedPath()[0].matches("input, textarea, [contenteditable]");
    const shortcut = /^[a-z]$/i.test(event.key) && !PAGER_KEYS.includes(event.key.toLowerCase());
    if (event.repeat && shortcut && !typing) event.stopPropagation();
  }, { capture: true });

  // A list takes a typed choice only on Enter, and wipes it when the field is left in any other way.
  function enterChoice(event) {
    const field = typedInto, list = document.getElementById(field?.getAttribute("aria-controls"));
    const inside = list?.contains(event.target) || field?.closest(WIDGET)?.contains(event.target);
    if (!list || (event.type !== "keydown" && inside)) return;
    typedInto = null;
    const options = [...list.querySelectorAll('[role="option"]')], typed = field.value.trim();
    const chosen = options.find((one) => one.textContent === typed) ?? options.find((one) => one.id.endsWith(NEW_OPTION));
    if (typed) chosen?.click();
  }
  // Not in the sidebar, where half a project's name would start a new project.
  window.addEventListener("input", ({ target }) => {
    typedInto = target.matches('[role="combobox"]') && !target.closest(SIDEBAR) ? target : null;
  }, { capture: true });
  for (const type of ["pointerdown", "scroll"]) window.addEventListener(type, enterChoice, { capture: true });
  window.addEventListener("keydown", (event) => event.key === "Tab" && enterChoice(event), { capture: true });

  // A reload, or a link inside a table or a message, starts a new session without what was typed.
  window.addEventListener("beforeunload", (event) => {
    if (document.querySelector(".vl-unsaved")) event.preventDefault();
  });
}
