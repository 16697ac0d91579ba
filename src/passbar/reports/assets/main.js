// Puts the sections on the page, and wires the address, the theme and the search key.

/** The address names the open case, so that it can be shared and Back works. */
function goToCase(index) {
  if (location.hash === `#case-${index}`) dispatchEvent(new Event("hashchange"));
  else location.hash = `case-${index}`;
}

function showCases() {
  const [map, highlight] = mapSection();
  const [list, open] = casesSection(highlight);
  document.querySelector(".summary").before(outcomeBar());
  document.querySelector("main").append(figuresSection(), map, chartsSection(), list);

  const follow = () => {
    const index = Number(location.hash.match(/^#case-(\d+)$/)?.[1]);
    if (cases[index]) open(index);
  };
  addEventListener("hashchange", follow);
  follow();
  for (const link of document.querySelectorAll("[data-case]")) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      goToCase(link.dataset.case);
    });
  }

  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input")) return;
    event.preventDefault();
    list.querySelector("input").focus();
  });
}

function offerThemes() {
  const button = document.getElementById("theme");
  let dark = matchMedia("(prefers-color-scheme: dark)").matches;
  button.hidden = false;
  button.addEventListener("click", () => {
    dark = !dark;
    document.documentElement.dataset.theme = dark ? "dark" : "light";
  });
}

offerThemes();
if (cases.length) showCases();
