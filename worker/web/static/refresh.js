// Swaps in the page's fresh content every few seconds, unless someone is selecting a command to copy.
setInterval(async () => {
  if (document.hidden || !getSelection().isCollapsed) return;
  try {
    const response = await fetch(location.href);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    const [shown, next] = [document, fresh].map((page) => page.querySelector("main"));
    if (shown.innerHTML !== next.innerHTML) shown.replaceWith(next);
    document.title = fresh.title;
    document.querySelector("#offline").hidden = true;
  } catch {
    document.querySelector("#offline").hidden = false;
  }
}, 3000);
