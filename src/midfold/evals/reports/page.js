// Fills in a failure's view when it is first opened.
const messages = document.getElementById("messages").content.children;

for (const view of document.querySelectorAll(".view")) {
  const fill = () => {
    for (const number of view.dataset.messages.split(" ")) {
      view.append(messages[number].cloneNode(true));
    }
  };
  view.parentElement.addEventListener("toggle", fill, { once: true });
}
