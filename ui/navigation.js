if (!window.navigationMended) {
  window.navigationMended = true;

  // One entry in the browser's history for each thing that the user does. Streamlit changes the
  // query and the path in two steps, and Back would otherwise land between them.
  const push = history.pushState.bind(history);
  let acted = false;
  for (const kind of ["pointerdown", "click", "keydown"]) {
    addEventListener(kind, () => { acted = true; }, true);
  }
  addEventListener("popstate", () => { acted = false; });
  history.pushState = (...entry) => {
    if (acted) push(...entry); else history.replaceState(...entry);
    acted = false;
  };

  // A box sends its text when it is left. A quick tap on the menu would overtake that, so it waits.
  const wait = 200;
  let left = -Infinity;
  addEventListener("focusout", (event) => {
    if (event.target.matches?.("input, textarea")) left = performance.now();
  }, true);
  addEventListener("click", (event) => {
    const link = event.target.closest?.("a[data-testid*=Nav]");
    const isPlain = event.isTrusted && !(event.ctrlKey || event.metaKey || event.shiftKey);
    if (link && isPlain && performance.now() - left < wait) {
      event.preventDefault();
      event.stopPropagation();
      setTimeout(() => link.click(), wait);
    }
  }, true);

  // On a phone the menu covers the page, and Streamlit leaves it open after a choice.
  addEventListener("click", (event) => {
    if (event.target.closest?.("[data-testid=stSidebarNavLink]")) {
      setTimeout(() => document.querySelector(
        "[data-testid=stSidebar][data-collapsed=false] [data-testid=stSidebarCollapseButton] button"
      )?.click());
    }
  });
}
