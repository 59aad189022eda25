// A page arrives without what needs the key. Where the browser has one, that version is not shown; live.js ends this.
if (localStorage.getItem("key") || location.hash.startsWith("#ticket=")) {
  document.documentElement.classList.add("unlocking");
}
