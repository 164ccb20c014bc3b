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

// The browser's Back button must not show a rating that has changed since.
addEventListener("pageshow", (event) => event.persisted && location.reload());

// A note that is not stored yet outlasts a step to another reply.
const draft = (form) => `note ${form.rater.value} ${form.elements.namedItem("item")?.value}`;
addEventListener("input", ({ target }) => sessionStorage.setItem(draft(target.form), target.value));
addEventListener("submit", ({ target }) => sessionStorage.removeItem(draft(target)));
addEventListener("DOMContentLoaded", () => {
  const note = document.querySelector("textarea");
  if (note) note.value = sessionStorage.getItem(draft(note.form)) ?? note.value;
});
