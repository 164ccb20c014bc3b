// While a page says that it is live, fetch it again and change only what differs. What the reader
// has opened, typed or scrolled to, and a clip that is playing, stay as they are.
const PAUSE = 1500;

function update(old, fresh) {
  if (old.isEqualNode(fresh) || old.nodeName === "FORM") return;
  if (old.nodeName !== fresh.nodeName || old.nodeType !== Node.ELEMENT_NODE) {
    return old.replaceWith(fresh);
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const olds = [...old.childNodes];
  const news = [...fresh.childNodes];
  news.forEach((node, n) => (olds[n] ? update(olds[n], node) : old.append(node)));
  olds.slice(news.length).forEach((node) => node.remove());
}

async function refresh() {
  const answer = await fetch(location.href);
  if (!answer.ok) throw new Error(answer.statusText);
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  if (!page.querySelector("#lost")) return location.reload(); // a scan's own page is ready
  update(document.querySelector("main"), page.querySelector("main"));
  if (page.title === document.title) return;
  document.title = page.title; // a report has taken the place of "One moment"
  document.getElementById(location.hash.slice(1))?.scrollIntoView();
}

function schedule() {
  if (!document.querySelector("[data-live]")) return;
  const textContent = "The viewer does not answer, so this page may be out of date.";
  const lost = () => Object.assign(document.querySelector("#lost"), { hidden: false, textContent });
  setTimeout(() => (document.hidden ? schedule() : refresh().catch(lost).then(schedule)), PAUSE);
}
addEventListener("DOMContentLoaded", schedule);
