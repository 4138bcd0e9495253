// The scoring form. Keys are held here, and the server hears one message for each item.
// Until it acknowledges that message, further keys wait in line and are then played in order.

const RESEND_MS = 4000
const REMOUNT_MS = 2000
const YEAR_S = 365 * 24 * 3600
const SCROLL_PX = 240
const NOT_APPLICABLE = "n/a"
const NAMED_KEYS = ["Enter", "Escape", "Backspace", "ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight"]

// On the window, since Streamlit may mount the component anew between two keys.
const form = (window.vetloopAuditForm ??= { keys: [] })

const storageKey = (name) => `vetloop audit ${form.data.scope} ${name}`
const recall = (name) => JSON.parse(sessionStorage.getItem(storageKey(name)))
const remember = (name, value) => sessionStorage.setItem(storageKey(name), JSON.stringify(value))
const forget = (name) => sessionStorage.removeItem(storageKey(name))
const questions = () => form.data.item?.questions ?? []
const page = () => document.querySelector('[data-testid="stMain"]')
const savedAs = (item) => ({ typed: [...item.typed], note: item.note })
const unsaved = (item = form.data.item) => Boolean(item) && JSON.stringify(form.draft) !== JSON.stringify(savedAs(item))

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties)
  made.append(...children)
  return made
}

function compose(action, more = {}) {
  const id = crypto.getRandomValues(new Uint32Array(4)).join("-")
  const { scope, item } = form.data
  return { id, scope, action, item: item?.key ?? null, replaces: item?.answer, ...more }
}

function send(action, more) {
  form.pending = compose(action, more)
  remember("pending", form.pending)
  transmit()
}

// The server stores a message once however often it comes, so a lost one is simply sent again.
function transmit(attempt = 0) {
  clearTimeout(form.resend)
  form.emit("sent", { ...form.pending, attempt })
  form.resend = setTimeout(() => {
    form.message = "Not saved yet. Waiting for the server."
    paint()
    transmit(attempt + 1)
  }, RESEND_MS * (attempt + 1))
}

// Keys typed ahead were meant for what would have come next, so they must not land here.
function refuse(why) {
  form.message = form.keys.length ? `${why} The keys typed after that were not used.` : why
  form.keys = []
}

const valueOf = (typed) => (typed === NOT_APPLICABLE ? null : Number(typed || NaN))

function firstUnscored() {
  return questions().findIndex(({ low, high }, place) => {
    const value = valueOf(form.draft.typed[place])
    return value !== null && !(low <= value && value <= high)
  })
}

function submit(target = null) {
  const { typed, note } = form.draft
  const lacking = firstUnscored()
  if (lacking >= 0) {
    const { name, scale } = questions()[lacking]
    moveTo(lacking)
    return refuse(`Give ${name} a score (${scale}), or mark it as not applicable.`)
  }
  const values = Object.fromEntries(questions().map(({ name }, place) => [name, valueOf(typed[place])]))
  send("submit", { values, note, target })
}

// Leaving an item saves it. Only an item with no answer yet may be left half filled, and it still waits.
function leaveFor(target) {
  const { item } = form.data
  if (!unsaved() || (item.state === "waiting" && firstUnscored() >= 0)) send("go", { target })
  else if (item.state === "skipped" && !form.draft.typed.some(Boolean)) send("skip", { note: form.draft.note, target })
  else submit(target)
}

function undo() {
  if (form.data.item.state === "waiting") return
  form.draft = savedAs(form.data.item)
  moveTo(0)
}

function moveTo(place) {
  form.cursor = Math.max(0, Math.min(place, questions().length - 1))
  form.retyping = true
  form.noting = false
}

function choose(value) {
  form.draft.typed[form.cursor] = value
  moveTo(form.cursor + 1)
}

function score(key) {
  const question = questions()[form.cursor]
  const level = question.levels.find((one) => one.keys.includes(key))
  if (level) return choose(level.keys[0])
  if (!question.levels.length && /^[\d.,-]$/.test(key)) {
    form.draft.typed[form.cursor] = (form.retyping ? "" : form.draft.typed[form.cursor]) + key.replace(",", ".")
    form.retyping = false
  } else if (/^[\dpf]$/.test(key)) {
    refuse(`${question.name} is scored ${question.scale}.`)
  }
}

function erase() {
  const { typed } = form.draft
  if (!form.retyping && typed[form.cursor]) return (typed[form.cursor] = typed[form.cursor].slice(0, -1))
  if (!typed[form.cursor]) moveTo(form.cursor - 1)
  typed[form.cursor] = ""
}

function unfold(selector) {
  const folds = [...document.querySelectorAll(selector)]
  const open = folds.some((fold) => !fold.open)
  folds.forEach((fold) => (fold.open = open))
}

const back = () => form.data.previous !== null && leaveFor(form.data.previous)
const ITEM_KEYS = {
  Enter: () => submit(),
  Backspace: erase,
  ArrowUp: () => moveTo(form.cursor - 1),
  ArrowDown: () => moveTo(form.cursor + 1),
  " ": () => !form.retyping && moveTo(form.cursor + 1),
  ArrowLeft: back,
  ArrowRight: () => leaveFor(form.data.next),
  Escape: undo,
  b: back,
  n: () => choose(NOT_APPLICABLE),
  s: () => send("skip", { note: form.draft.note }),
  "/": () => (form.noting = true),
  j: () => page().scrollBy(0, SCROLL_PX),
  k: () => page().scrollBy(0, -SCROLL_PX),
  o: () => unfold(".st-key-audit_run details"),
  d: () => unfold(".au-documents details"),
}
// The summary replaces the form, so no acknowledgement can be waited for.
const END_KEYS = { Enter: () => form.emit("sent", compose("finish")), ArrowLeft: back, b: back }

function writeNote(key) {
  if (key === "Enter") submit()
  else if (key === "Escape") form.noting = false
  else if (key === "Backspace") form.draft.note = form.draft.note.slice(0, -1)
  else if (key.length === 1) form.draft.note += key
}

function press(key) {
  if (form.pending) return form.keys.push(key)
  form.message = ""
  const name = key.length === 1 ? key.toLowerCase() : key
  if (!form.data.item) END_KEYS[name]?.()
  else if (form.noting) writeNote(key)
  else (ITEM_KEYS[name] ?? score)(name)
}

function onKey(event) {
  const { key, target } = event
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || event.keyCode === 229) return
  if (key.length > 1 && !NAMED_KEYS.includes(key)) return
  if (!form.root.isConnected && !form.pending) return
  const elsewhere = !form.root.contains(target)
  if (elsewhere && target.closest("input, textarea, select, [contenteditable], [role=dialog], [role=listbox]")) return
  if (["Enter", " "].includes(key) && target.closest("button, a, summary") && !form.pending) return
  if (target === form.note && !form.pending && !["Enter", "Escape"].includes(key)) return
  event.preventDefault()
  event.stopPropagation()
  // A key that is held down must not run through the audit.
  if (event.repeat && !["j", "k", "Backspace"].includes(key)) return
  press(key)
  paint({ focus: true })
}

function button(className, act, ...children) {
  const onclick = () => {
    if (form.pending) return
    form.message = ""
    form.noting = false
    act()
    paint({ focus: true })
  }
  return element("button", { type: "button", className, onclick }, ...children)
}

const cap = (key) => element("kbd", {}, key)

function buildQuestion(question, place) {
  const option = (value, ...children) => {
    const made = button("au-level", () => (moveTo(place), choose(value)), ...children)
    made.dataset.value = value
    return made
  }
  const levels = question.levels.map(({ keys, text, example }) =>
    option(keys[0], cap(keys[0]), element("span", {}, text, example ? element("small", {}, example) : "")),
  )
  const number = element("input", { inputMode: "decimal", placeholder: question.scale, ariaLabel: question.name })
  number.onfocus = () => (moveTo(place), paint())
  number.oninput = (event) => {
    form.draft.typed[place] = number.value.normalize("NFKC").replace(/[,。]/, ".").trim()
    if (!event.isComposing) paint()
  }
  const described = question.levels.some((level) => level.described)
  return element(
    "div",
    { className: `au-question ${described ? "au-described" : ""}`, role: "group", ariaLabel: question.name },
    element("header", {}, element("b", {}, question.name), element("span", {}, question.text)),
    element("div", {}, ...(levels.length ? levels : [number]), option(NOT_APPLICABLE, cap("N"), "Not applicable")),
  )
}

function build() {
  const { item, title, detail, marks } = form.data
  const segments = marks.map(({ key, state, name }) =>
    Object.assign(button(`au-${state} ${key === item?.key ? "au-here" : ""}`, () => leaveFor(key)), {
      title: name,
      tabIndex: -1,
    }),
  )
  form.note = element("input", { className: "au-note", placeholder: "Note (optional)", ariaLabel: "Note" })
  form.note.maxLength = form.data.longest_note
  form.note.oninput = () => ((form.draft.note = form.note.value), paint())
  form.note.onfocus = () => (form.noting = true)
  form.note.onblur = () => document.hasFocus() && (form.noting = false)
  form.status = element("div", { className: "au-message", role: "alert" })
  form.state = element("div", { className: "au-state" })
  form.undo = button("", undo, "Undo", cap("Esc"))
  form.groups = questions().map(buildQuestion)
  const actions = [
    button("au-main", item ? ITEM_KEYS.Enter : END_KEYS.Enter, item ? "Submit" : "See the summary", cap("Enter")),
    item ? button("", ITEM_KEYS.s, "Skip", cap("S")) : "",
    Object.assign(button("", back, "Back", cap("B")), { disabled: form.data.previous === null }),
    form.undo,
  ]
  form.root.replaceChildren(
    element("header", {}, element("b", {}, title), element("span", {}, detail)),
    element("div", { className: "au-marks" }, ...segments),
    ...(item ? [element("div", { className: "au-questions" }, ...form.groups), form.note] : []),
    form.state,
    form.status,
    element("footer", {}, ...actions),
    item ? element("small", {}, form.data.hints) : "",
  )
}

function stateInWords() {
  const { item } = form.data
  if (!item || item.state === "waiting") return ""
  if (!unsaved()) return item.state === "skipped" ? "You skipped this item." : "Labelled. This is what is saved."
  const scores = item.questions.map(({ name }, place) => `${name} ${item.typed[place] || "not scored"}`)
  const saved = item.state === "skipped" ? "a skip" : scores.join(", ")
  return `Your change is not saved yet. The saved answer is ${saved}.`
}

function paint({ focus = false } = {}) {
  form.root.ariaBusy = Boolean(form.pending)
  form.status.textContent = form.message ?? ""
  form.groups.forEach((group, place) => {
    const typed = form.draft.typed[place]
    group.classList.toggle("au-active", place === form.cursor && !form.noting)
    group.querySelectorAll("button").forEach((one) => (one.ariaPressed = one.dataset.value === typed))
    group.querySelectorAll("input").forEach((one) => (one.value = typed === NOT_APPLICABLE ? "" : typed))
  })
  if (form.data.item) {
    if (form.note.value !== form.draft.note) form.note.value = form.draft.note
    if (unsaved()) remember(form.data.item.key, form.draft)
    else forget(form.data.item.key)
  }
  const changed = unsaved() && form.data.item.state !== "waiting"
  form.state.textContent = stateInWords()
  form.state.classList.toggle("au-unsaved", changed)
  form.undo.hidden = !changed
  if (focus) {
    ;(form.noting ? form.note : form.root).focus({ preventScroll: true })
    const active = form.groups[form.cursor]
    active?.parentElement.scrollTo(0, active.offsetTop - (active.parentElement.clientHeight - active.clientHeight) / 2)
  }
}

function open(item) {
  form.draft = item && (recall(item.key) ?? savedAs(item))
  moveTo(form.draft?.typed.indexOf("") ?? 0)
}

function acknowledge({ error }) {
  clearTimeout(form.resend)
  const { action, item } = form.pending
  if (!error && action !== "go") forget(item)
  forget("pending")
  form.pending = null
  form.message = ""
  if (error) refuse(error)
}

export default function ({ data, parentElement, setTriggerValue }) {
  clearTimeout(form.leaving)
  const before = form.data
  const arrived = before?.scope !== data.scope
  const mounted = parentElement.querySelector(".au-form") !== form.root
  const changed = JSON.stringify(before) !== JSON.stringify(data)
  Object.assign(form, { data, emit: setTriggerValue, root: parentElement.querySelector(".au-form") })
  window.removeEventListener("keydown", form.onKey, true)
  window.addEventListener("keydown", (form.onKey = onKey), true)

  if (arrived) {
    clearTimeout(form.resend)
    document.cookie = `${data.cookie}; max-age=${YEAR_S}; path=/; samesite=strict`
    Object.assign(form, { keys: [], message: "", pending: recall("pending") })
  }
  const answered = form.pending && form.pending.id === data.acknowledged?.id
  if (answered) acknowledge(data.acknowledged)
  else if (form.pending && arrived) transmit()
  const moved = arrived || before.item?.key !== data.item?.key
  if (moved && !arrived && !answered && !form.pending && unsaved(before.item)) {
    refuse("The item that you had open went to a colleague, so what you had typed for it was not saved.")
  }
  // What was typed is in the storage, so this replaces only what the person has left as it was.
  if (moved || answered || before.item?.answer !== data.item?.answer) open(data.item)
  if (moved) page().scrollTo(0, 0)
  if (mounted || changed) build()
  // Nothing typed ahead may open the summary, which would end the chance of a blind correction.
  if (!data.item) form.keys = []
  while (form.keys.length && !form.pending) press(form.keys.shift())
  paint({ focus: moved || answered || (changed && document.activeElement === document.body) })

  return () => {
    form.leaving = setTimeout(() => {
      if (form.root.isConnected) return
      window.removeEventListener("keydown", form.onKey, true)
      clearTimeout(form.resend)
      form.data = null
    }, REMOUNT_MS)
  }
}
