// Keeps the page up to date, holds the key, and works the buttons.
import { updateInPlace } from "./morph.js";

const REFRESH_EVERY = 2000;
const GIVE_UP_AFTER = 6000;
const NO_ANSWER = "The service is not answering.";
const [main, warning, notice, question] = ["main", "#stale", "#notice", "#question"].map((selector) =>
  document.querySelector(selector),
);

// Resolves to the answer's text, or fails with a sentence for the person.
async function ask(url, options = {}) {
  const key = localStorage.getItem("key");
  const headers = { ...(key && { Authorization: `Bearer ${key}` }), ...options.headers };
  let response, text;
  try {
    // Under the page's own policy, some browsers send a POST with `Origin: null`.
    response = await fetch(url, { ...options, headers, referrerPolicy: "same-origin" });
    text = await response.text();
  } catch {
    throw new Error(NO_ANSWER);
  }
  if (!response.ok) throw new Error(text);
  return text;
}

const parse = (html) => new DOMParser().parseFromString(html, "text/html");

let noticeTimer;

function tell(sentence, tone) {
  clearTimeout(noticeTimer);
  notice.querySelector("p").textContent = sentence;
  notice.className = tone;
  if (tone === "ready") noticeTimer = setTimeout(() => tell("", "empty"), 10000);
}

// Updating

let updatedAt = new Date();
let refreshes = 0;
let refreshTimer;

async function refresh() {
  clearTimeout(refreshTimer);
  const number = ++refreshes;
  const signal = AbortSignal.timeout(GIVE_UP_AFTER);
  const answer = await ask(location.pathname + location.search, { signal }).catch((error) => error);
  if (number !== refreshes) return; // A later one has started.
  refreshTimer = setTimeout(() => document.hidden || refresh(), REFRESH_EVERY);
  const isStale = answer instanceof Error;
  document.body.classList.toggle("stale", isStale);
  if (isStale) {
    const time = updatedAt.toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    const sentence = `${answer.message} This page was last updated on ${time}.`;
    if (warning.textContent !== sentence) warning.textContent = sentence;
    return;
  }
  const fresh = parse(answer);
  updateInPlace(main, fresh.querySelector("main"));
  document.title = fresh.title;
  warning.textContent = "";
  updatedAt = new Date();
}

// The key

async function exchangeTicket() {
  const ticket = new URLSearchParams(location.hash.slice(1)).get("ticket");
  if (!ticket) return;
  history.replaceState(null, "", location.pathname + location.search);
  try {
    localStorage.setItem("key", await ask("/key", { method: "POST", headers: { Ticket: ticket } }));
  } catch (error) {
    tell(error.message, "trouble");
  }
}

// Buttons and diffs

const pressed = new Set();

function confirmed(button) {
  question.querySelector("p").textContent = button.dataset.confirm;
  question.querySelector("[value=yes]").textContent = button.dataset.yes;
  question.returnValue = "";
  question.showModal();
  return new Promise((resolve) => {
    question.addEventListener("close", () => resolve(question.returnValue === "yes"), { once: true });
  });
}

async function press(button) {
  const url = button.dataset.post;
  if (pressed.has(url) || (button.dataset.confirm && !(await confirmed(button)))) return;
  pressed.add(url);
  tell(`${button.textContent}: under way…`, "working");
  try {
    tell(await ask(url, { method: "POST" }), "ready");
  } catch (error) {
    tell(error.message, "trouble");
  }
  await refresh();
  pressed.delete(url);
}

async function loadDiff(details) {
  const place = details.querySelector("[data-loaded-later]");
  if (!details.open || place.childElementCount) return;
  place.textContent = "Loading…";
  try {
    place.replaceChildren(parse(await ask(details.dataset.diff)).querySelector(".commits"));
  } catch (error) {
    place.textContent = error.message;
  }
}

document.addEventListener("click", ({ target, detail: clicks }) => {
  if (clicks > 1) return; // Or a double click on Pause would resume.
  const button = target.closest("button");
  if (button?.dataset.post) press(button);
  else if (question.contains(button)) question.close(button.value);
  else if (notice.contains(button)) tell("", "empty");
});
document.addEventListener("toggle", ({ target }) => target.dataset.diff && loadDiff(target), true);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
addEventListener("hashchange", () => exchangeTicket().then(refresh));

await exchangeTicket();
await refresh();
document.documentElement.classList.remove("unlocking");
document.getElementById(location.hash.slice(1))?.scrollIntoView();
