// Draws HTML that the server has escaped, follows its links without a page load, and runs the step tree.

function follow(link) {
  history.pushState({}, "", link.getAttribute("href"));
  dispatchEvent(new PopStateEvent("popstate")); // Streamlit answers by drawing the new URL.
  if (!link.closest(".tj-tabs")) document.querySelector('[data-testid="stMain"]').scrollTo(0, 0);
}

function highlight(root, row) {
  root.querySelector('[aria-selected="true"]')?.setAttribute("aria-selected", "false");
  if (!row) return;
  row.setAttribute("aria-selected", "true");
  // Only the tree scrolls: scrollIntoView would move the page too.
  const tree = row.parentElement;
  const top = row.offsetTop - tree.scrollTop;
  if (top < 0 || top + row.offsetHeight > tree.clientHeight) tree.scrollTop = row.offsetTop - tree.clientHeight / 2;
}

function toggle(row, open) {
  row.setAttribute("aria-expanded", open);
  for (let next = row.nextElementSibling; +next?.ariaLevel > +row.ariaLevel; next = next.nextElementSibling) {
    next.hidden = !open;
    if (next.ariaExpanded) next.ariaExpanded = "true";
  }
}

function neighbour(row, direction) {
  do row = row[direction];
  while (row?.hidden);
  return row;
}

export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".tj");
  if (root.drawn !== data.html) {
    root.innerHTML = root.drawn = data.html;
    root.awaited = null;
  }
  // While the reviewer runs ahead with the keys, the answers to earlier presses must not pull them back.
  if (data.step !== null && (!root.awaited || root.awaited === data.step)) {
    root.awaited = null;
    highlight(root, root.querySelector(`[data-step="${CSS.escape(data.step)}"]`));
  }

  const choose = (row) => {
    if (!row) return;
    highlight(root, row);
    row.focus({ preventScroll: true });
    root.awaited = row.dataset.step;
    setTriggerValue("step", row.dataset.step);
  };

  root.onclick = (event) => {
    const link = event.target.closest("a");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (event.target.matches(".tj-toggle")) toggle(link, link.ariaExpanded === "false");
    else if (link.dataset.step) choose(link);
    else follow(link);
  };

  root.onkeydown = (event) => {
    const row = event.target.closest(".tj-tree")?.querySelector('[aria-selected="true"]');
    if (!row || event.altKey || !event.key.startsWith("Arrow")) return;
    event.preventDefault();
    if (event.key === "ArrowDown") choose(neighbour(row, "nextElementSibling"));
    else if (event.key === "ArrowUp") choose(neighbour(row, "previousElementSibling"));
    else if (row.ariaExpanded) toggle(row, event.key === "ArrowRight");
  };
}
