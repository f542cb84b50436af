// What appears above the page: notices, questions and sheets.

import { button, icon, iconButton } from "./controls.js";
import { h } from "./dom.js";

const NOTICE_MILLISECONDS = 6000;

export const notices = h(".notices", { role: "status" });

/** One that `stays` waits to be dismissed. */
export function notify(content, { symbol = icon("check"), stays = false } = {}) {
  const dismiss = () => notice.remove();
  const notice = h(".notice", symbol, h("span", content), iconButton("close", "Dismiss", dismiss));
  notices.append(notice);
  if (!stays) setTimeout(dismiss, NOTICE_MILLISECONDS);
  return notice;
}

export const complain = (error) => notify(error.message, { symbol: icon("error"), stays: true });

export function sheet(selector, title, ...content) {
  const dialog = h(
    `dialog${selector}`,
    { "aria-label": title, closedby: "any", onclose: () => dialog.remove() },
    h(
      "header",
      h("h2", title),
      iconButton("close", "Close", () => dialog.close()),
    ),
    h(".sheet", content),
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function confirmed(title, consequence, verb) {
  return new Promise((resolve) => {
    const cancel = button("", () => dialog.close(), "Cancel");
    const agree = button(".danger", () => dialog.close("yes"), verb);
    const dialog = sheet("", title, h("p", consequence), h("footer", cancel, agree));
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"));
    cancel.focus();
  });
}
