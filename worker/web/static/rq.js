// Mends rq-dashboard's pages. This runs after its scripts, and before their first request for data.
$(".navbar-brand").before('<a class="navbar-brand" id="back" href="/">&larr; pr-monitor</a>');
$("#queues th").text((_, heading) => heading.replace(/\sjobs$/, "")); // Or the table is wider than the page.

// Its field for the queue empties itself on a click, and takes names that lead nowhere.
const queue = $("#select-queue").val();
const queues = new Set([queue, ...$("#queues_list option").map((_, option) => option.value)].sort());
$("#select-queue").replaceWith(
  $('<select id="select-queue" class="custom-select" title="Queue name">')
    .append([...queues].map((name) => new Option(name, name, name === queue, name === queue)))
    .on("change", () => $("#select-registry").trigger("change")),
);
$("#select-per-page").prop("required", true);
document.addEventListener("change", (event) => event.target.reportValidity() || event.stopPropagation(), true);
$("select, input").attr("autocomplete", "off"); // Or Back would show the choices of the page that was left.

// Its date library drops the time zone, and it leaves out the time of day.
Date.create = (time) => new Date(time ?? Date.now());
toRelative = (time) => new Date(time).relative();
toShort = (time) => time.toLocaleString();

// It empties and refills these at each refresh. It now does so off the page, and only the differences are shown.
for (const draft of document.querySelectorAll("tbody, #job-data, #page-selection ul")) {
  const shown = draft.cloneNode(true);
  draft.replaceWith(shown);
  new MutationObserver(() => keepingPlace(() => update(shown, draft))).observe(draft, { childList: true });
}

// Keeps every node that is still wanted, and with it the focus and the selection.
function update(shown, draft) {
  const rest = [...shown.childNodes];
  for (const wanted of draft.childNodes) {
    const candidates = wanted instanceof Element ? rest : rest.slice(0, 1);
    const index = candidates.findIndex((node) => node.cloneNode().isEqualNode(wanted.cloneNode()));
    if (index < 0) {
      shown.insertBefore(wanted.cloneNode(true), rest[0] ?? null);
    } else {
      $(rest.splice(0, index)).remove();
      update(rest.shift(), wanted);
    }
  }
  $(rest).remove();
}

function keepingPlace(change) {
  const top = (element) => element.getBoundingClientRect().top;
  const pageLink = $(".page-link:focus").text();
  const rows = [...document.querySelectorAll("tbody tr")].filter((row) => top(row) >= 0);
  const before = rows.map(top);
  change();
  const kept = rows.findIndex((row) => row.isConnected);
  if (scrollY && kept >= 0) scrollBy(0, top(rows[kept]) - before[kept]);
  // A new page number moves the arrows along.
  $(".page-link").filter((_, link) => link.text === pageLink)[0]?.focus({ preventScroll: true });
}

// It ignores a request that fails or hangs, and a job's page then stops refreshing for good.
$.ajaxSetup({ timeout: 7000 });
const getJob = api.getJob;
api.getJob = (id, draw) => getJob(id, (job) => (job ? draw(job) : setTimeout(api.getJob, POLL_INTERVAL, id, draw)));

const warning = $('<p id="warning" role="alert">').prependTo("body");
const faults = { service: "", data: "" };
$(document).ajaxComplete((_, answer, { url }) => {
  if (url === "/healthz") {
    const fault = answer.status === 503 ? answer.responseText : "The service is not answering. This page is out of date.";
    faults.service = answer.status === 200 ? "" : fault;
  } else if (url.endsWith(".json")) {
    const fault = answer.status === 404 ? "This job has expired or was withdrawn." : "This page could not be refreshed.";
    faults.data = answer.status === 200 ? "" : fault;
  }
  const text = faults.service || faults.data;
  if (warning.text() !== text) keepingPlace(() => warning.text(text));
});
(function checkHealth() {
  $.get("/healthz").always(() => setTimeout(checkHealth, POLL_INTERVAL));
})();
