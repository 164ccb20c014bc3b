// The second half of a double press or click must not rate the reply that has just come up.
const UNSEEN_MS = 500;
addEventListener("submit", () => sessionStorage.setItem("submitted", "yes"));
addEventListener("DOMContentLoaded", () => {
  if (!sessionStorage.getItem("submitted")) return;
  sessionStorage.removeItem("submitted");
  const buttons = document.querySelectorAll("form button");
  for (const button of buttons) button.disabled = true;
  setTimeout(() => buttons.forEach((button) => (button.disabled = false)), UNSEEN_MS);
});

// A picture opens over the page, which keeps the note that is being written.
addEventListener("click", (event) => {
  const picture = event.target.closest(".media a")?.querySelector("img");
  if (!picture) return event.target.closest("dialog")?.close();
  event.preventDefault();
  const dialog = Object.assign(document.createElement("dialog"), { className: "enlarged" });
  dialog.append(picture.cloneNode());
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
});
