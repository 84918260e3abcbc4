// Returns what is clipped, overlapping or squeezed on the page.
() => {
  const faults = [], box = (element) => element.getBoundingClientRect();
  const said = (element) => `"${(element.value || element.textContent).slice(0, 40)}"`;
  const main = document.querySelector("[data-testid=stMain]");
  if (main.scrollWidth > main.clientWidth + 1) faults.push("the page scrolls sideways");

  for (const element of main.querySelectorAll("div, p, span, td, th, label, button, code, pre")) {
    const style = getComputedStyle(element), { width, left, right } = box(element);
    if (width < 2 || !element.checkVisibility() || !element.textContent.trim()) continue;
    if (element.closest("[data-testid=stDataFrame], [data-testid=stElementToolbar]")) continue;
    if (style.overflowX !== "visible" && element.scrollWidth > element.clientWidth + 2)
      faults.push(`${said(element)} is cut off`);
    else if (!element.children.length && (left < -1 || right > innerWidth + 1))
      faults.push(`${said(element)} is off the screen`);
  }

  for (const chart of main.querySelectorAll("svg.marks")) {
    const frame = box(chart), drawn = box(chart.querySelector("path.background"));
    if (drawn.width < 0.4 * frame.width || drawn.height < Math.min(60, 0.4 * frame.height))
      faults.push(`a plot is squeezed to ${Math.round(drawn.width)} × ${Math.round(drawn.height)}`);
    const texts = [...chart.querySelectorAll("text")].filter(
      (text) => text.textContent.trim() && text.getAttribute("opacity") !== "0"
    );
    texts.forEach((text, place) => {
      const a = box(text);
      if (a.left < frame.left - 2 || a.right > frame.right + 2 || a.top < frame.top - 4
          || a.bottom > frame.bottom + 4)
        faults.push(`${said(text)} is outside its chart`);
      for (const other of texts.slice(0, place)) {
        const b = box(other);
        if (Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
            && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 5)
          faults.push(`${said(text)} overlaps ${said(other)}`);
      }
    });
  }
  if (main.innerText.includes("Something went wrong")) faults.push("the page crashed");
  return [...new Set(faults)];
}
