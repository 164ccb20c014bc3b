// A key presses the link or button, or focuses the field, whose data-key it is.
let leaving = false;
addEventListener("submit", () => {
  leaving = true;
  setTimeout(() => (leaving = false), 3000);
});
addEventListener("pageshow", () => (leaving = false));
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target.matches("input, textarea, select")) {
    const ends = event.key === "Enter" && !event.shiftKey && event.target.matches("textarea");
    if (ends || event.key === "Escape") {
      event.preventDefault();
      event.target.blur();
    }
    return;
  }
  const key = event.key?.toLowerCase();
  const control = [...document.querySelectorAll("[data-key]")].find((x) => x.dataset.key === key);
  // A key that is held down, or pressed twice, must not rate an item that was never seen.
  if (!control || event.repeat || leaving || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  if (control.matches("input, textarea")) control.focus();
  else control.click();
});
