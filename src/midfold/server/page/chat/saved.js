// The saved conversations, to reopen or delete.

import { address, change, chatLink } from "../address.js";
import { get, remove } from "../api.js";
import { iconButton, problem, waiting } from "../controls.js";
import { complain, confirmed, sheet } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { counted, moment } from "../format.js";

export async function showSaved() {
  const content = h("div", waiting("Reading the conversations"));
  const dialog = sheet(".wide", "Saved conversations", content);
  content.addEventListener("click", (event) => event.target.closest("a") && dialog.close());
  try {
    const saved = await get("conversations");
    fill(content, saved.length ? h("ul.card.rows", saved.map(row)) : h("p.empty", "None yet."));
    content.querySelector("a")?.focus();
  } catch (error) {
    fill(content, problem(error));
  }
}

function row({ name, title, turns, updated }) {
  const about = `${counted(turns, "turn")} · ${moment(updated * 1000)} · ${name}`;
  const element = h(
    "li.saved",
    chatLink(".row", name, h("strong.clipped", title), h("span.faint.clipped", about)),
    iconButton("trash", "Delete this conversation", () => erase(name, element)),
  );
  return element;
}

async function erase(name, element) {
  const consequence =
    "Its turns, its subagents' and all that memory holds of it are erased for good.";
  if (!(await confirmed("Delete this conversation?", consequence, "Delete"))) return;
  try {
    await remove("conversation", { name });
    element.remove();
    if (address().chat === name) change({ chat: null }, { replace: true });
  } catch (error) {
    complain(error);
  }
}
