// The controls that the page shows with every fold shut, as [name, distance from the top].
// A group of options is one control and each tab is one. Help marks and chart menus do not count.
() => {
  const widgets = [
    "Button", "DownloadButton", "FormSubmitButton", "LinkButton", "PopoverButton", "TextInput",
    "TextArea", "NumberInput", "Selectbox", "MultiSelect", "Slider", "Checkbox", "Radio",
    "ButtonGroup", "FileUploader", "PageLink",
  ].map((name) => `[data-testid=st${name}]`);
  const others = ["[role=tab]", "[data-testid=stExpander] summary", ".vega-bind", ".stHtml a"];
  const main = document.querySelector("[data-testid=stMain]");
  const isFolded = (each) => each.parentElement.closest("details:not([open]) > :not(summary)");
  return [...main.querySelectorAll([...widgets, ...others].join())]
    .filter((each) => each.checkVisibility() && !isFolded(each))
    .map((each) => [
      each.innerText.split("\n").find((line) => /\w/.test(line) && !/^[a-z_]+$/.test(line)) ?? "",
      Math.round(each.getBoundingClientRect().top),
    ]);
}
