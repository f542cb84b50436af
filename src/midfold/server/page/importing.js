// Imports files that are dropped on the page or picked, and the demo traces.

import { post } from "./api.js";
import { spinner } from "./controls.js";
import { complain, notify } from "./dialogs.js";
import { h } from "./dom.js";
import { counted } from "./format.js";

export const importDemo = () => bringIn("the demo traces", () => post("demo"));

export function pickFiles() {
  const input = h("input", {
    type: "file",
    multiple: true,
    onchange: () => importFiles(input.files),
  });
  input.click();
}

export function acceptDrops() {
  const show = (isShown) => document.body.classList.toggle("dropping", isShown);
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    show(true);
  });
  addEventListener("dragleave", (event) => event.relatedTarget || show(false));
  addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    show(false);
    if ([...event.dataTransfer.items].some((item) => item.webkitGetAsEntry()?.isDirectory)) {
      complain(new Error("Drop files, not a folder. `midfold import` takes folders."));
    } else {
      importFiles(event.dataTransfer.files);
    }
  });
}

async function importFiles([...files]) {
  for (const file of files) {
    await bringIn(file.name, () => post("import", { name: file.name }, file), files.length === 1);
  }
}

/** A single trace that comes alone is opened. Otherwise the list is. */
async function bringIn(name, request, isAlone) {
  const progress = notify(`Importing ${name}`, { symbol: spinner(), stays: true });
  try {
    const report = await request();
    notify(summary(name, report), { stays: report.skipped > 0 });
    const trace = isAlone ? report.only_trace : null;
    dispatchEvent(new CustomEvent("imported", { detail: { trace } }));
  } catch (error) {
    complain(error);
  } finally {
    progress.remove();
  }
}

function summary(name, { spans, traces, logs, duplicates, skipped, reasons }) {
  const sentences = [
    `Imported ${counted(spans, "span")} in ${counted(traces, "trace")} from ${name}.`,
    logs && `Imported ${counted(logs, "log record")}.`,
    duplicates && `Left out ${counted(duplicates, "duplicate")}.`,
    skipped && `Skipped ${counted(skipped, "line or record", "lines or records")} (${reasons[0]}).`,
  ];
  return sentences.filter(Boolean).join(" ");
}
